"""Compiler options, vector maths, densities and convergence diagnostics."""
