"""Numba's options, its cache, and all that leans on its private classes."""
