"""A real package, so that it comes before any stray `tests` that a dependency installs."""
