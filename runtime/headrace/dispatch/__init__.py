"""The dispatcher: the one process that starts, moves and removes a queue's jobs."""
