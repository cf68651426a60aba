import csv
import shutil
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path

import pytest

from hack.process import wait_for
from tests.support.databases import Database, fresh_database
from tests.support.examples import EXAMPLES, Run, deployed, direct, run_test_command
from tests.support.file_servers import sftp_server
from tests.support.smtp import MailServer

EXAMPLE = EXAMPLES / "supplier-csv"


@dataclass
class World:
    folder: Path
    database: Database
    mail: MailServer
    secrets: dict


@pytest.fixture
def world():
    with sftp_server() as sftp, fresh_database("postgresql") as database, MailServer() as mail:
        folder = sftp.new_folder()
        database.run((EXAMPLE / "schema.sql").read_text())
        secrets = {
            "supplier": sftp.secret(folder),
            "warehouse": {"url": database.url},
            "mail": {"url": mail.url},
        }
        yield World(folder, database, mail, secrets)


def stored_and_rejected(run: Run) -> tuple[int, int]:
    record = run()
    assert record["outcome"] == "Completed", record["error"]
    emitted = {step["name"]: step["out"] for step in record["steps"]}
    return emitted["store"], emitted["rejected"]


def check_three_nights(world: World, run: Run) -> Path:
    """Returns the reject file, which only the first night has."""
    sample = Path(shutil.copy(EXAMPLE / "sample/prices-2027-01-31.csv", world.folder))
    assert stored_and_rejected(run) == (3, 3)
    assert world.database.rows("SELECT * FROM prices ORDER BY sku") == [
        ("00417", "Hängelampe groß", Decimal("1234.50"), date(2027, 1, 31)),
        ("00418", "Schraube 4x40; verzinkt", Decimal("0.08"), date(2027, 1, 31)),
        ("00421", "Maßband", Decimal("12.90"), date(2027, 2, 1)),
    ]

    assert stored_and_rejected(run) == (0, 0)

    title_and_header = b"".join(sample.read_bytes().splitlines(keepends=True)[:3])
    (world.folder / "prices-2027-02-28.csv").write_bytes(title_and_header + b"00418;Schraube;0,09;01.03.2027")
    assert stored_and_rejected(run) == (1, 0)
    assert world.database.value("SELECT price FROM prices WHERE sku = '00418'") == Decimal("0.09")

    [reject_file] = (world.folder / "rejected").iterdir()
    return reject_file


def test_each_file_is_stored_once_and_bad_rows_are_set_aside(world, tmp_path):
    reject_file = check_three_nights(world, direct("supplier-csv", world.secrets, tmp_path))

    rows = csv.DictReader(reject_file.read_text("utf-8-sig").splitlines(), delimiter=";")
    rejects = {row["line"]: row for row in rows}
    assert rejects.keys() == {"6", "8", "10"}
    assert "auf Anfrage" in rejects["6"]["reason"]
    assert "Dübel" in rejects["8"]["row"]


def test_deployed_it_mails_the_counts_and_the_reject_file(world, namespace):
    reject_file = check_three_nights(world, deployed("supplier-csv", world.secrets, namespace))

    wait_for(lambda: len(world.mail.mails) == 3, "a mail for each night")
    attachments = {
        mail["Subject"]: [
            (part.get_filename(), part.get_payload(decode=True)) for part in mail.iter_attachments()
        ]
        for mail in world.mail.mails
    }
    assert attachments == {
        "Supplier prices: 3 stored, 3 rejected": [(reject_file.name, reject_file.read_bytes())],
        "Supplier prices: 0 stored, 0 rejected": [],
        "Supplier prices: 1 stored, 0 rejected": [],
    }


def test_the_guides_dry_run_needs_no_server():
    record = run_test_command("-f", "flow.yaml", "-f", "local.yaml", "--dry-run", cwd=EXAMPLE)
    assert record["outcome"] == "Completed", record["error"]
    assert {step["name"]: step["out"] for step in record["steps"]}["clean"] == 4
    assert not (EXAMPLE / "sample/rejected").exists()
