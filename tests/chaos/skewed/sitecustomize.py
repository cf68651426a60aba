"""Python loads this at its start if the folder is on PYTHONPATH. It sets the process's wall clock wrong.

The file `round` in the folder CLOCKS holds a number. Whenever that changes, the clock jumps to another of the
OFFSETS, which the process then writes to a file there with its own id as the name.
"""

import ctypes
import gc
import os
import random
import threading
import time
from datetime import datetime
from pathlib import Path

OFFSETS = (-3600, -20, 0.7, 20, 3600)  # seconds

folder, true_time = Path(os.environ["CLOCKS"]), time.time
start = random.Random(os.environ.get("HEADRACE_POD", "")).randrange(len(OFFSETS))
offset = None


def jump():
    global offset
    latest = OFFSETS[(start + 2 * int((folder / "round").read_text())) % len(OFFSETS)]
    if latest != offset:
        offset = latest
        (folder / str(os.getpid())).write_text(str(offset))


def keep_jumping():
    while folder.exists():
        jump()
        time.sleep(0.1)


jump()
threading.Thread(target=keep_jumping, daemon=True).start()
time.time = lambda: true_time() + offset
# In the class itself, since libraries that check for its exact type would refuse a subclass.
gc.get_referents(vars(datetime))[0]["now"] = classmethod(
    lambda cls, tz=None: cls.fromtimestamp(time.time(), tz)
)
ctypes.pythonapi.PyType_Modified(ctypes.py_object(datetime))
