"""Brings what earlier releases stored into today's format. Nothing else knows their formats."""

from headrace.broker.migrations.format1 import (
    OldBackup,
    drop_old_queue,
    listen_for_old_pods,
    old_queues,
    streams_to_save,
)
from headrace.broker.migrations.steps import migrate

__all__ = ["OldBackup", "drop_old_queue", "listen_for_old_pods", "migrate", "old_queues", "streams_to_save"]
