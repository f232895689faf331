"""Compares a result with a baseline. docs/regression.md explains the method."""
