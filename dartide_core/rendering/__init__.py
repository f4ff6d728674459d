"""Differentiable pictures of meshes, and the losses that compare them with real ones."""
