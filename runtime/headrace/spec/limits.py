"""The limits of a job, whoever adds it."""

MAX_MESSAGE_BYTES = 1 << 20
MAX_KEY_LENGTH = 256  # of a key or an id
