"""Mixtures of unknown size: of normals, of Poisson counts and of regressions."""
