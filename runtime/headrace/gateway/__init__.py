"""The HTTP API through which applications, the command line and the console reach jobs."""
