"""The one door to NATS: all that knows a stream's name, a subject or a stored format."""
