"""All that knows a stream's name, a subject or a stored format."""
