"""Turns that went wrong, and their traces. docs/evaluation.md says who sees what."""
