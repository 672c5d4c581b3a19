"""Which log groups are unusual, and what kind of failure each shows."""
