"""What every process needs to do its work: the database, the task queue, leases and request ids."""
