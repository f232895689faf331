"""Measures an experiment over modes and the values of keys. docs/results.md is the manual."""
