"""Maxima of a target: posterior modes and maximum likelihood."""
