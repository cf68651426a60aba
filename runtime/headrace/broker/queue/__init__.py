"""A queue's jobs in storage: adding, reading, controlling and counting them."""
