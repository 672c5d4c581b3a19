"""Stack traces: their frames, whose code each frame is, and the root exception."""
