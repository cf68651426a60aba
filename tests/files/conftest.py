import secrets
from dataclasses import dataclass
from pathlib import Path

import pytest
from obstore.store import LocalStore, ObjectStore

from tests.support.file_servers import sftp_server, shared_s3_server
from tests.support.flows import run_flow


@pytest.fixture(scope="session")
def s3():
    return shared_s3_server()


@pytest.fixture(scope="session")
def sftp():
    with sftp_server() as server:
        yield server


@dataclass
class Folder:
    """A folder in some place: flows reach it by the connection `files`, and the test by a way of its own."""

    secret: dict[str, str]
    store: ObjectStore

    def put(self, name: str, content: str) -> None:
        self.store.put(name, content.encode())

    def contents(self) -> dict[str, str]:
        names = [meta["path"] for meta in self.store.list().collect()]
        return {name: bytes(self.store.get(name).bytes()).decode() for name in names}

    async def run(self, *steps, **options):
        for step in steps:
            for kind in step.keys() & {"readFile", "writeFile"}:
                step[kind]["connection"] = "files"
        return await run_flow(list(steps), secrets={"files": self.secret}, **options)


@pytest.fixture(params=["volume", "s3", "sftp"])
def folder(request, tmp_path: Path) -> Folder:
    if request.param == "volume":
        return Folder({"url": str(tmp_path)}, LocalStore(tmp_path))
    server = request.getfixturevalue(request.param)
    if request.param == "s3":
        prefix = secrets.token_hex(4)
        return Folder(server.secret(prefix), server.store(prefix))
    served = server.new_folder()
    return Folder(server.secret(served), LocalStore(served))
