"""Reversible jump over the number of repeated components in a model."""
