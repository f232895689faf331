"""Writes a result as one HTML page, with CSV and SVG beside it. docs/results.md is the manual."""
