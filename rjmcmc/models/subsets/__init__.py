"""The subsets of a formula's terms."""
