"""Finds the code behind an error: a repository's files, stack traces, and the search over both."""
