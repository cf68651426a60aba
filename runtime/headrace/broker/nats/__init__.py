"""A JetStream client: connections, streams and key-value tables."""
