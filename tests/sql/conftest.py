from collections.abc import Iterator

import pytest

from tests.support.databases import KINDS, Database, fresh_database


@pytest.fixture(params=KINDS)
def db(request: pytest.FixtureRequest) -> Iterator[Database]:
    """Each kind of database in turn."""
    with fresh_database(request.param) as database:
        yield database
