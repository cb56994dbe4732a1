"""Curated things as CSV and XLSX files, out and back in."""
