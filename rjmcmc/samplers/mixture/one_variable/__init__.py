"""The sweep for normals in one variable and for counts, which works on the distinct values."""
