"""The HDF5 archive of a run. docs/archive.md describes the format."""
