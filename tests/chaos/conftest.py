from tests.support.fixtures import nats, rig  # noqa: F401
