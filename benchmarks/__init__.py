"""Measures Headrace beside its peers: `python -m benchmarks [CASE...]`."""
