"""The stage that finds editing directions in the networks' bottlenecks, and names them."""
