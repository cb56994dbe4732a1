"""What backing up, moving and upgrading need beyond standard tools. docs/backup.md has the steps."""

DATABASE, KEY = "steward.sqlite3", "secret_key"  # as in a home, so that a copy of a backup is one
