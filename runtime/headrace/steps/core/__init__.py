"""What all steps share: their base classes, chunks, the run's context and errors."""
