"""Runs the policies of the Memory Overcommitment Manager. docs/mom.md describes the language."""
