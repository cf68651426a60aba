"""Who may reach which namespace's jobs: keys, NATS accounts, bearer tokens and the directory of tenants."""
