"""Curves with an unknown number and placement of knots."""
