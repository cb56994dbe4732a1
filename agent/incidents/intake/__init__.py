"""Sets up services, receives their errors and groups them into incidents."""
