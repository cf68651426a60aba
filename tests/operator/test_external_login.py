"""Each kind of Secret for `nats.externalLogin`, against a real NATS."""

import pytest

from hack.nats import Nats
from headrace.broker.access import accounts
from headrace.broker.access.keys import Keys, new_seed
from headrace.broker.access.logins import AccessSettings, Logins
from headrace.broker.access.nkeys import KeyKind
from headrace.broker.errors import Unavailable
from headrace.broker.nats.connection import connect

KEYS = Keys(new_seed())
USER = KEYS.pair(KeyKind.USER, "user")


@pytest.fixture
def log_in(tmp_path):
    async def attempt(url, files):
        folder = tmp_path / "login"
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name).write_text(f"{text}\n")
        logins = Logins(AccessSettings(nats_url=url, external_login_dir=folder), KEYS)
        link = await connect(logins.service("any"), "test")
        connected = link.nats.is_connected
        await link.close()
        return connected

    return attempt


def nats_with(folder, settings):
    nats = Nats(folder)
    with (folder / "nats-0.conf").open("a") as config:
        config.write(settings)
    return nats


async def test_a_seed_alone_logs_in_as_its_nkey_user(tmp_path, log_in):
    with nats_with(tmp_path, f"authorization {{users: [{{nkey: {USER.public}}}]}}") as nats:
        assert await log_in(nats.url, {"seed": USER.seed})
        with pytest.raises(Unavailable, match="Authorization"):
            await log_in(nats.url, {"seed": KEYS.pair(KeyKind.USER, "other").seed})


async def test_a_jwt_alone_logs_in_as_a_bearer_token(tmp_path, log_in):
    (tmp_path / "auth.conf").write_text(accounts.server_config(KEYS))
    claims = {"type": "user", "bearer_token": True, "subs": -1, "data": -1, "payload": -1}
    jwt = accounts._jwt(KEYS.pair(KeyKind.ACCOUNT, accounts.CONTROL), USER, "bearer", claims)

    with Nats(tmp_path, accounts=True) as nats:
        assert await log_in(nats.url, {"jwt": jwt})


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"user.creds": "-----BEGIN NATS USER JWT-----"}, "has user.creds, which cannot be used"),
        ({"user": "ann", "password": "pw"}, "has password, user, which cannot be used"),
        ({"seed": USER.seed[:-1]}, "seed is not a user's"),
        ({"seed": KEYS.pair(KeyKind.ACCOUNT, "account").seed}, "seed is not a user's"),
    ],
)
async def test_a_login_that_cannot_be_used_is_refused(tmp_path, log_in, files, cause):
    with pytest.raises(ValueError, match=cause):
        await log_in(Nats(tmp_path).url, files)
