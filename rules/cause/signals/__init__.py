"""The ranking signals. Each reads one kind of evidence, and says against whom it speaks."""
