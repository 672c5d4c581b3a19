"""From facts and a verdict to the assessment that a user gets."""
