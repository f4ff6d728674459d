"""Teaches the encoders of pictures, on renders of a finished model's own animals."""
