"""The step `email`."""
