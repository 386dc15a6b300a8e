"""Measurements against peers. A benchmark is a module whose `main(arguments)` yields rows for the report."""
