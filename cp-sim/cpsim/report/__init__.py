"""Writes a result as one HTML page, with CSV and SVG beside it. docs/reports.md is the manual."""
