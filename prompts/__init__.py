"""The only code that talks to a model. Typed values go in and come out."""
