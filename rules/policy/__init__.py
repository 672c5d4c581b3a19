"""From facts to a verdict. It takes no model output."""
