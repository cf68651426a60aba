"""Turns Queues and Flows into streams, Deployments and ticks, and reports on them."""
