"""Runs a flow's graph. It knows neither NATS nor Kubernetes."""

from headrace.engine.contract import Host, Notice, Result
from headrace.engine.plan import Plan
from headrace.engine.trial import try_flow
from headrace.steps.core.context import Publish
from headrace.steps.core.job import JobInfo

__all__ = ["Host", "JobInfo", "Notice", "Plan", "Publish", "Result", "try_flow"]
