"""Turns that went wrong, and their traces. docs/feedback.md says who sees what."""
