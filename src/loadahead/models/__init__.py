"""The model protocol, the built-in models that implement it, and their shared components."""
