"""`headrace resume`."""

from headrace.cli.commands.pausing import pausing_command

command = pausing_command(False, "Clear spec.paused of QUEUE, and return once jobs may start again.")
