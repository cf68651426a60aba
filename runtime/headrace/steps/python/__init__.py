"""The step `python`. A user's code runs in child processes, so it can neither stall nor outlast a worker.

`step`, `pool`, `calls` and `process` run in the worker. `child`, `multiplex`, `execution`, `outages` and
`connection` run in the child, and import little so that it starts quickly. Both sides use `protocol`.
"""
