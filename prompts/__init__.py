"""What must be interpreted: every call to a model, with typed values in and out."""
