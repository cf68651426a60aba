"""Turns an address and its Secret into libpq's options. libpq itself parses and checks the address."""

import os
import ssl
from contextlib import ExitStack
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import parse_qsl, unquote

from psycopg import ProgrammingError, pq
from psycopg.conninfo import conninfo_to_dict

from headrace.steps.core.errors import StepError
from headrace.steps.sql import session
from headrace.steps.sql.address import Address

_LIBPQ_OPTIONS = {"ssl", *(option.keyword.decode() for option in pq.Conninfo.parse(b""))}
_FILE_OPTIONS = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_DEFAULTS = {"application_name": "headrace", "connect_timeout": str(session.CONNECT_TIMEOUT)}


def server_settings(address: Address) -> dict[str, str]:
    """The options of the address that are not libpq's, such as `search_path`."""
    pairs = parse_qsl(address.url.partition("?")[2])
    return {name: value for name, value in pairs if name not in _LIBPQ_OPTIONS}


def libpq_options(address: Address, files: ExitStack) -> dict[str, str]:
    """Close `files` only with the connection: libpq reads the authorities again to cancel a statement."""
    base, _, query = address.url.partition("?")
    own = [pair for pair in query.split("&") if unquote(pair.partition("=")[0]) in _LIBPQ_OPTIONS]
    try:
        given = conninfo_to_dict(f"{base}?{'&'.join(own)}" if own else base)
    except ProgrammingError:  # Its text may quote the password.
        raise StepError.plain("the address is malformed; percent-encode its special characters") from None
    login = {"user": address.username, "password": address.password, "client_encoding": "UTF8"}
    options = _DEFAULTS | {name: str(value) for name, value in given.items()}
    options |= {name: value for name, value in login.items() if value}
    options |= _trust(options, address.ca, files)
    for name in _FILE_OPTIONS:
        if options.get(name) and not Path(options[name]).is_file():
            raise StepError.plain(
                f"the file that `{name}` of the address names is missing; mount it, or correct the path. "
                "An authority can go in the Secret's `ca.crt` instead"
            )
    return options


def _trust(options: dict[str, str], authority: str | None, files: ExitStack) -> dict[str, str]:
    mode, root = options.get("sslmode"), options.get("sslrootcert")
    if authority and mode == "verify-ca":
        # With no name to check, the system's authorities would let any public server in.
        return {"sslrootcert": _as_file(authority, files)}
    if root == "system" and mode not in (None, "verify-full") and not authority:
        raise StepError.plain("`sslrootcert=system` needs `sslmode=verify-full`; correct the address")
    libpq_default = os.environ.get("PGSSLROOTCERT") or f"{os.environ.get('HOME')}/.postgresql/root.crt"
    if root is None and not authority and os.access(libpq_default, os.R_OK):
        return {}
    if authority or root == "system" or (mode == "verify-full" and root is None):
        # libpq comes with an OpenSSL of its own, which does not know where this system keeps its authorities.
        system = ssl.get_default_verify_paths().cafile
        trusted = f"{authority or ''}\n{Path(system).read_text() if system else ''}"
        return {"sslmode": "verify-full", "sslrootcert": _as_file(trusted, files)}
    if mode == "verify-ca" and root is None:
        raise StepError.plain("`sslmode=verify-ca` needs an authority; put it in the Secret's `ca.crt`")
    return {}


def _as_file(text: str, files: ExitStack) -> str:
    file = files.enter_context(NamedTemporaryFile("w", suffix=".crt"))  # noqa: SIM115
    file.write(text)
    file.flush()
    return file.name
