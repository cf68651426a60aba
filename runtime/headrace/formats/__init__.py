"""File formats. Each reads a local file into chunks of messages, or builds one from them."""
