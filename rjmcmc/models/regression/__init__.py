"""Regressions written as formulas: compared as a list, or searched over subsets of terms."""
