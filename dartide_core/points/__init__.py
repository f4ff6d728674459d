"""Neural point clouds (Schröppel et al. 2024): their field, renderer, sampling and meshing."""
