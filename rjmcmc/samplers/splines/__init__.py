"""Reversible jump over the knots of a spline."""
