"""Measurements beside the peers. docs/benchmarks.md has the figures and the method."""
