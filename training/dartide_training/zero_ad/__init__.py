"""Rebuilds the bundled model's library from the game 0 A.D."""
