"""The sweep for multivariate normals and for regressions, which works on sufficient statistics."""
