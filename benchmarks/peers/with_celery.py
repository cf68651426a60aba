"""Celery with its `solo` pool, the fastest in one process for jobs that wait for nothing."""

from celery import Celery
from draining import AT_ONCE, BROKER, JOBS, RESULTS, drain

app = Celery(broker=BROKER, backend=RESULTS)


@app.task(name="job")
def job(message: dict[str, object]) -> dict[str, object]:
    return {"id": message["id"]}


if __name__ == "__main__":
    for message in JOBS:
        job.delay(message)
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat", "--loglevel=ERROR"]
    drain("celery", "--app=with_celery", "worker", "--pool=solo", f"--prefetch-multiplier={AT_ONCE}", *quiet)
