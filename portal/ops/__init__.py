"""Running an installation: probes, status, metrics, logs and backups."""
