"""Measurements of speed and accuracy. Each module with a `main(arguments)` is one benchmark."""
