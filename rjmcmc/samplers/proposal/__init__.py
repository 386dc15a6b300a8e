"""The independence proposal of one model, which is also its bridge density."""
