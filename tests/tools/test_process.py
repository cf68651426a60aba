import subprocess
import sys

from hack.cluster import REPOSITORY
from hack.process import free_port

TAKE_PORTS = "from hack.process import free_port; print(*(free_port() for _ in range(50)))"


def test_a_port_is_given_out_once_even_with_no_server_on_it():
    ours = {free_port() for _ in range(50)}

    theirs = subprocess.check_output([sys.executable, "-c", TAKE_PORTS], cwd=REPOSITORY).split()

    assert len(ours | set(map(int, theirs))) == 100
