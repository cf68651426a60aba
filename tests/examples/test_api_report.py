import io
import json
import shutil
import sys

import openpyxl
import pytest

from hack.process import Process, free_port, listens, wait_for
from tests.support.examples import EXAMPLES, deployed, direct
from tests.support.file_servers import shared_s3_server

ROWS = [
    (1001, "2027-01-25T09:30:00Z", "Example Tools", "01067", "00417", 1, 1234.5, 1234.5),
    (1001, "2027-01-25T09:30:00Z", "Example Tools", "01067", "00418", 200, 0.08, 16),
    (1002, "2027-01-26T09:30:00Z", "=Sample & Sons", "69001", "00421", 2, 12.9, 25.8),
    (1003, "2027-01-27T09:30:00Z", "Test Hardware", "8010", "00418", 50, 0.08, 4),
]
BATCHES = [[1001, 1002], [1003]]


@pytest.fixture(scope="module")
def s3():
    return shared_s3_server()


@pytest.fixture
def secrets(s3, tmp_path):
    port, pages = free_port(), shutil.copytree(EXAMPLES / "api-report/sample", tmp_path / "pages")
    command = [sys.executable, "-m", "http.server", str(port), "--bind", "127.0.0.1", "--directory", pages]
    with Process(command, tmp_path / "api.log", ready=lambda: listens(port)):
        yield {"shop-api": {"url": f"http://127.0.0.1:{port}"}, "report-folder": s3.secret(tmp_path.name)}


def report_in(store) -> list[tuple]:
    content = bytes(store.get("orders.xlsx").bytes())
    # A formula would show as None here, since nothing has calculated it.
    sheet = openpyxl.load_workbook(io.BytesIO(content), data_only=True)["Order lines"]
    return list(sheet.iter_rows(min_row=2, values_only=True))


def ids(batches) -> list[list[int]]:
    return [[order["id"] for order in batch] for batch in batches]


@pytest.mark.xdist_group("file-servers")
def test_all_pages_become_a_report_and_batches_or_nothing_does(s3, secrets, tmp_path):
    run = direct("api-report", secrets, tmp_path)

    record = run()
    assert record["outcome"] == "Completed", record["error"]
    assert report_in(s3.store(tmp_path.name)) == ROWS
    assert ids(record["steps"][-1]["messages"]) == BATCHES

    (tmp_path / "pages/orders-2.json").unlink()
    assert run()["outcome"] == "Failed"
    assert report_in(s3.store(tmp_path.name)) == ROWS


def test_deployed_it_fills_the_other_queue(s3, secrets, tmp_path, namespace):
    def waiting():
        jobs = json.loads(namespace.headrace("jobs", "order-batches", "-o", "json").stdout)
        return jobs if len(jobs) == len(BATCHES) else None

    assert deployed("api-report", secrets, namespace)()["outcome"] == "Completed"
    assert report_in(s3.store(tmp_path.name)) == ROWS
    assert ids(job["message"] for job in wait_for(waiting, "the batches")) == BATCHES
