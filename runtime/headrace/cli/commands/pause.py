"""`headrace pause`."""

from headrace.cli.commands.pausing import pausing_command

command = pausing_command(
    True, "Set spec.paused of QUEUE, and return once no further job can start. New jobs are still stored."
)
