"""Vector maths, densities and convergence diagnostics."""
