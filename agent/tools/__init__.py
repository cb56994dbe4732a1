"""The tools. To add one, write a function with `@tool` in any module here: all are imported at startup."""
