from tests.support.fixtures import receiver  # noqa: F401
