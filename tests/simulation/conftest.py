from tests.support.fixtures import nats  # noqa: F401
