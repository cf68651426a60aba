"""Steps that reach nothing outside the run."""
