"""Normal mixtures of unknown size."""
