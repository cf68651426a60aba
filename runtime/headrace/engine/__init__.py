"""Runs a flow's graph. It knows neither NATS nor Kubernetes."""

from headrace.engine.contract import Host, Job, Notice, Result
from headrace.steps.context import Publish

__all__ = ["Host", "Job", "Notice", "Publish", "Result"]
