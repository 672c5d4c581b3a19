"""A small shop of real processes in which incidents can be staged and recorded."""
