"""Running chains to a precision, on any executor, with checkpoints."""
