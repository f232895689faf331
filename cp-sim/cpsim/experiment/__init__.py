"""Runs a workload on a system, measures it and reports the result."""
