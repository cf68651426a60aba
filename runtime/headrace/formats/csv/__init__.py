"""CSV, with any delimiter."""
