"""The program of the child processes that run queries on DuckDB and SQLite files."""
