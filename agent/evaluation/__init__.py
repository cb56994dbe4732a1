"""Measures how often answers are right."""
