"""Stores a running turn's events under a lease, and notifies the clients that follow it."""
