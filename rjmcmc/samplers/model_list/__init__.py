"""Automatic reversible jump over a list of models (Green 2003; Hastie 2005)."""
