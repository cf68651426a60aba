"""Real stored data of earlier releases."""

import json

from headrace.broker.backup import snapshot


async def put_back(connection, folder, replicas=1):
    for stream, description in json.loads((folder / "streams.json").read_text()).items():
        with (folder / f"{stream}.tar.s2").open("rb") as file:
            await snapshot.put_back(connection, description, file, replicas)
