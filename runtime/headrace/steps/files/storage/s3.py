"""Files in a bucket of S3, or of any server that speaks its protocol."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from obstore.exceptions import BaseError
from obstore.store import S3Store

from headrace.steps.files.storage.base import Entry, Upload

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ClientConfig, S3Config

_PART = 8 << 20
_PIECE = 1 << 20  # to write without holding up the event loop
_STATUS = re.compile(r"status(?: code)?: (\d{3})")
_CODE = re.compile(r"<Code>(\w+)</Code>")
_PASSING_CODES = {"RequestTimeout", "IncompleteBody", "OperationAborted", "ConditionalRequestConflict"}
_UNUSABLE_KEY = "Encountered object with invalid path"
_UNUSABLE_NAME = re.compile(r"\.{0,2}|.*[\x00-\x1f\x7f].*", re.DOTALL)


class Bucket:
    def __init__(self, name: str, secret: Mapping[str, str], log: Callable[[str], None]) -> None:
        self._name, self._secret, self._log = name, secret, log
        options: ClientConfig = {
            "allow_http": True,
            "connect_timeout": "10s",
            "timeout": "1d",
            "read_timeout": "2m",
        }
        if "ca.crt" in secret:
            options["root_certificate"] = secret["ca.crt"]
        with _translated():
            # The step's `retry` decides what is tried again, so the library must not.
            self._store = S3Store(
                name, config=_config(secret), client_options=options, retry_config={"max_retries": 0}
            )

    async def stat(self, path: str) -> Entry:
        with _translated():
            return _entry(await self._store.head_async(path))

    async def entries(self, folder: str) -> list[Entry]:
        with _translated():
            try:
                listing = await self._store.list_with_delimiter_async(folder)
            except (BaseError, ValueError) as error:
                if _UNUSABLE_KEY not in str(error):
                    raise
                return await self._usable_entries(folder)
        folders = [Entry(prefix, is_folder=True) for prefix in listing["common_prefixes"] if prefix]
        # Some tools mark a folder with an empty object of its own name.
        return folders + [_entry(meta) for meta in listing["objects"] if meta["path"] != folder]

    async def _usable_entries(self, folder: str) -> list[Entry]:
        from headrace.steps.files.storage.s3_listing import list_folder

        usable = []
        for entry in await list_folder(self._name, folder, self._secret):
            name = entry.path.rpartition("/")[2]
            if not _UNUSABLE_NAME.fullmatch(name):
                usable.append(entry)
            elif name or entry.is_folder:
                key = entry.path + "/" * entry.is_folder
                self._log(f"{key!r} is left out: a name in it is empty, . or .., or has a control character")
        return usable

    async def fetch(self, listed: Entry, scratch: Path) -> tuple[Entry, Path]:
        """One request gives one version of an object."""
        with _translated(), scratch.open("wb") as file:
            reply = await self._store.get_async(listed.path)
            entry = _entry(reply.meta)
            async for piece in reply.stream(_PIECE):
                file.write(piece)
        return entry, scratch

    async def stage(self, upload: Upload) -> None:
        """An object appears whole by itself, and a bucket cannot rename."""

    async def commit(self, upload: Upload) -> None:
        with _translated():
            await self._store.put_async(upload.path, upload.local, chunk_size=_PART, max_concurrency=2)

    async def discard(self, upload: Upload) -> None:
        """Nothing was staged."""

    async def close(self) -> None:
        """The connections end with the store."""


def _config(secret: Mapping[str, str]) -> "S3Config":
    # A bucket with Object Lock takes no upload without a checksum.
    config: S3Config = {"region": secret.get("region", "us-east-1"), "checksum_algorithm": "SHA256"}
    if "endpoint" in secret:
        if not secret["endpoint"].startswith(("https://", "http://")):
            raise OSError("the connection's `endpoint` must start with https:// or http://")
        config["endpoint"] = secret["endpoint"]
    if ("accessKeyId" in secret) != ("secretAccessKey" in secret):
        raise OSError("the connection needs both `accessKeyId` and `secretAccessKey`")
    if "accessKeyId" not in secret:
        # Or the library would ask the cloud's metadata service for the node's keys.
        config["skip_signature"] = True
        return config
    config["access_key_id"] = secret["accessKeyId"]
    config["secret_access_key"] = secret["secretAccessKey"]
    if "sessionToken" in secret:
        config["session_token"] = secret["sessionToken"]
    return config


def _entry(meta: "ObjectMeta") -> Entry:
    # A listing gives fractions of a second that a HEAD request does not.
    return Entry(meta["path"], size=meta["size"], modified=int(meta["last_modified"].timestamp()))


@contextmanager
def _translated() -> Iterator[None]:
    """The library quotes the server's reply, which may quote the keys; only its codes are passed on."""
    try:
        yield
    except (BaseError, FileNotFoundError, ValueError) as error:
        raise _cause_of(str(error)) from None


def _cause_of(report: str) -> OSError:
    status = int(found[1]) if (found := _STATUS.search(report)) else None
    code = found[1] if (found := _CODE.search(report)) else f"HTTP {status}"
    if status is None:
        return _cause_with_no_reply(report)
    if status in (408, 429) or status >= 500 or code in _PASSING_CODES:
        return ConnectionError(f"S3 answered {code}")
    if status == 404:
        return FileNotFoundError("no such bucket" if code == "NoSuchBucket" else "no such file or bucket")
    if status in (401, 403):
        return PermissionError(
            f"S3 refused access ({code}); check `accessKeyId`, `secretAccessKey` and their rights"
        )
    return OSError(f"S3 answered {code}; check the connection's `region` and `endpoint`")


def _cause_with_no_reply(report: str) -> OSError:
    if "certificate" in report.lower():
        return OSError(
            "the server's certificate is not trusted; put its authority in the connection's `ca.crt`"
        )
    if "redirect" in report.lower():
        return OSError("the bucket is in another region; set the connection's `region`")
    if re.search(r"HTTP error|error decoding|body error", report):
        return ConnectionError("S3 cannot be reached, or stopped answering")
    return OSError("S3 cannot use this address; check the path, and the connection's `endpoint` and `region`")
