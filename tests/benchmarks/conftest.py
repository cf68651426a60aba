from tests.support.fixtures import lone_rig  # noqa: F401
