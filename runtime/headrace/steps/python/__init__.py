"""The step `python`. A user's code runs in child processes, so it can neither stall nor outlast a worker.

`step`, `pool`, `calls` and `process` are the worker's side. `child`, `multiplex`, `work` and `link` are the
other, which imports little, to start quickly. `wire` is what they say to each other.
"""
