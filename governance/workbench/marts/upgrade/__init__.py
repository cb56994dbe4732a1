"""Moves the marts that 0.2.0 kept in SQLite into the DuckDB store. A migration runs it, with that day's models."""
