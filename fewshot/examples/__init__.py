"""Approved questions with their SQL, which guide a model and are never run to answer."""
