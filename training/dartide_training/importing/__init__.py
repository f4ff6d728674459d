"""Reads a library as artists export it, and stands each body in one space."""
