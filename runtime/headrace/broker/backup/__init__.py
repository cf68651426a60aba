"""Backup and restore of all that NATS holds."""
