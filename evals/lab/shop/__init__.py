"""The code that runs inside the shop's processes."""
