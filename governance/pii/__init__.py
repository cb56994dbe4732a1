"""Recognises personal data and credentials, in text and in the names of columns."""
