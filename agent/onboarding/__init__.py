"""A quick start on a new source: proposals from its keys, types and names, and the import of a dbt manifest."""
