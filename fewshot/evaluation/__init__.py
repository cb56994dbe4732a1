"""Evaluation sets, their answer keys, and the comparison of results."""
