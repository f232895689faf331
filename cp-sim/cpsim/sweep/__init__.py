"""Measures an experiment over modes and the values of keys. docs/sweeps.md is the manual."""
