"""Reversible jump over the components of a normal mixture."""
