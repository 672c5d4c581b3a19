"""Errors rose: what is the likely cause, and should we roll back?"""
