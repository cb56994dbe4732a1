"""Sources as admins and stewards manage them: connecting, syncing, and finding their personal columns."""
