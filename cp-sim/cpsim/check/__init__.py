"""Compares a result with a baseline. docs/testing.md explains the method."""
