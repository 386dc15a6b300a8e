"""Reversible jump over the number and places of changes in a series."""
