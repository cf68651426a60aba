"""Which login enters which account: derived for the built-in NATS, given for an external one."""

import re
from pathlib import Path

from pydantic_settings import BaseSettings, SettingsConfigDict

from headrace.broker.access import accounts, certificates
from headrace.broker.access.keys import Keys
from headrace.broker.access.tenant import Tenant
from headrace.broker.nats.connection import Login

_OTHER_LOGIN = re.compile(r"creds|user|pass|token|nk|jwt|seed", re.IGNORECASE)


class AccessSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="HEADRACE_", env_ignore_empty=True)

    nats_url: str
    external_login_dir: Path | None = None  # set for a NATS that is not ours: all namespaces share this login


class Logins:
    def __init__(self, settings: AccessSettings, keys: Keys) -> None:
        self.keys = keys
        self._url = settings.nats_url
        self._given = settings.external_login_dir
        self._ca = certificates.authority(keys) if self._url.startswith("tls://") else None
        if self._given:
            _check_keys(self._given)

    @property
    def external(self) -> bool:
        return self._given is not None

    def service(self, account: str) -> Login:
        return self._login(*accounts.service_user(self.keys, account))

    def worker(self, tenant: Tenant) -> Login:
        return self._login(*accounts.worker_user(self.keys, tenant.account, tenant.uid))

    def _login(self, jwt: str, seed: str) -> Login:
        if self._given:
            return Login.from_folder(self._url, self._given)
        return Login(self._url, jwt=jwt, seed=seed, ca=self._ca)


def _check_keys(folder: Path) -> None:
    """Refuses a Secret whose login would be ignored, such as one with a .creds file."""
    names = {file.name for file in folder.glob("*")}
    if (unknown := set(filter(_OTHER_LOGIN.search, names))) and not names & {"jwt", "seed"}:
        raise ValueError(
            f"the Secret of nats.externalLogin has {', '.join(sorted(unknown))}, which cannot be used; "
            "give it a user's seed, its jwt, or both, under those keys"
        )
