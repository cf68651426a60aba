"""What a namespace has in NATS and in Secrets: its account, catalog, tokens and triggers."""
