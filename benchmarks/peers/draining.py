"""Times a Python peer's worker by the results that it leaves in Redis's database 1."""

import os
import subprocess
import sys
import time
from pathlib import Path

import redis

BROKER = f"redis://127.0.0.1:{os.environ['PORT']}/0"
RESULTS = f"redis://127.0.0.1:{os.environ['PORT']}/1"
COUNT = int(os.environ["COUNT"])
AT_ONCE = os.environ["AT_ONCE"]
JOBS = ({"id": number, "pad": os.environ["PAD"]} for number in range(COUNT))


def drain(*worker_command: str) -> None:
    """Prints the seconds for all jobs, at the rate from the first result on: start-up is not counted."""
    results = redis.Redis.from_url(RESULTS)
    command = [sys.executable, "-m", *worker_command]
    with subprocess.Popen(command, cwd=Path(__file__).parent, stdout=sys.stderr) as worker:

        def wait_for(count: int) -> tuple[int, float]:
            while (done := results.dbsize()) < count:
                assert worker.poll() is None, "the worker has ended"
                time.sleep(0.005)
            return done, time.perf_counter()

        try:
            early, began = wait_for(1)
            _, ended = wait_for(COUNT)
        finally:
            worker.terminate()
    print((ended - began) * COUNT / (COUNT - early))
