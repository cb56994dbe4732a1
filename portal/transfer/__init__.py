"""Curated things and reports as files: workspace files and spreadsheets, out and back in."""
