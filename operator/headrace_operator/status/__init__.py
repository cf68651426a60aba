"""What the operator reports: conditions, status fields and metrics."""
