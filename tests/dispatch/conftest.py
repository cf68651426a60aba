from tests.support.fixtures import lone_rig, nats, receiver, rig  # noqa: F401
