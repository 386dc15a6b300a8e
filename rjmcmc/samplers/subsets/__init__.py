"""Reversible jump over the subsets of a formula's terms."""
