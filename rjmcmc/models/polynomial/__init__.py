"""Polynomials of unknown degree."""
