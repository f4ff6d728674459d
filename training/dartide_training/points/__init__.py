"""Training for the points engine: posed views, the autodecoder, then diffusion over its clouds."""
