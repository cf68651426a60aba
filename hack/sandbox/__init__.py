"""A Kubernetes cluster with Headrace in it, made of processes on loopback. Needs no root and no Docker."""
