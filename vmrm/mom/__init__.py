"""Runs the policies of the Memory Overcommitment Manager. docs/methods.md has the language."""
