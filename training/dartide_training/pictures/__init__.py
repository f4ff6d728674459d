"""Learns a species from masked pictures, as a body, poses and coats for the prepared set."""
