"""One typed view of an assessment: it decides what is said, and each format only lays that out."""
