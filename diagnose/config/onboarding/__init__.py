"""Writing a first settings file, and finding out whether it works."""
