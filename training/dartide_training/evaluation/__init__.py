"""Measures a model against a library (thesis section 4.4)."""
