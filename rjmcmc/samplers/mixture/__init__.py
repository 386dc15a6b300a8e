"""Reversible jump over the size of a mixture. See docs/mixtures.md."""
