"""Shows results. `presenter` picks the format, and every format of an assessment renders `view`."""
