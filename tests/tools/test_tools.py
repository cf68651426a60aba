import hashlib
import shutil
from pathlib import Path

import pytest

from hack.tools import ToolMissing, unpack_archive


@pytest.fixture
def archive(tmp_path):
    (tmp_path / "release").mkdir()
    (tmp_path / "release/server").write_text("program")
    return Path(shutil.make_archive(str(tmp_path / "release"), "gztar", tmp_path, "release"))


def test_an_archive_with_its_pinned_checksum_is_unpacked(archive, tmp_path):
    unpack_archive(archive.as_uri(), hashlib.sha256(archive.read_bytes()).hexdigest(), tmp_path / "tool")

    assert (tmp_path / "tool/release/server").read_text() == "program"


def test_any_other_is_not(archive, tmp_path):
    with pytest.raises(ToolMissing, match="checksum"):
        unpack_archive(archive.as_uri(), "0" * 64, tmp_path / "tool")

    assert not (tmp_path / "tool").exists()
