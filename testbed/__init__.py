"""Exact answers, small fits and simulated faults, shared by tests, calibration and benchmarks."""
