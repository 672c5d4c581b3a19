"""Ways to measure the product: the lab, recorded incidents, simulations and benchmarks."""
