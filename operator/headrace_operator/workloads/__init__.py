"""The worker Deployments, and their scaling."""
