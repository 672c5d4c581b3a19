"""Removes secrets from outside text before it is shown or stored.

A secret is found by the key that names it (`keys`, `keyed`) or by its own form (`shapes`). Every pattern
either consumes what it scans or scans a bounded length, so the time is linear in the text.
"""

from rules.text.redaction.redactor import Redactor
from rules.text.redaction.rule import MASK

__all__ = ["MASK", "Redactor"]
