"""Metric queries under the asker's grants."""
