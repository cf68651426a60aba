"""A pod's volumes as folders of this machine.

With no root there are no mounts, so each volume gets a folder of its own, and paths that the
operator hands to the worker are rewritten to point there.
"""

import base64
from pathlib import Path, PurePosixPath
from typing import Any

import pykube


class Mounts:
    def __init__(self, pod: pykube.Pod, folder: Path) -> None:
        self._pod = pod
        self._root = folder
        volumes = {volume["name"]: volume for volume in pod.obj["spec"].get("volumes", [])}
        self._volumes = {
            PurePosixPath(mount["mountPath"]): volumes[mount["name"]]
            for mount in pod.obj["spec"]["containers"][0].get("volumeMounts", [])
        }

    def local(self, text: str) -> str:
        """`text`, rewritten if it is a path in or above a mount."""
        path = PurePosixPath(text)
        mounted = path.is_absolute() and any(
            path.is_relative_to(mount) or mount.is_relative_to(path) for mount in self._volumes
        )
        return f"{self._root}{text}" if mounted else text

    def refresh(self) -> bool:
        """Brings the files of Secrets up to date. False while one that is required is missing."""
        complete = True
        for mount, volume in self._volumes.items():
            folder = Path(self.local(str(mount)))
            folder.mkdir(parents=True, exist_ok=True)
            if source := volume.get("secret"):
                data = secret_data(self._pod, source["secretName"])
                complete &= data is not None or source.get("optional", False)
                _mirror(_chosen(data or {}, source.get("items")), folder)
        return complete


def secret_data(pod: pykube.Pod, name: str) -> dict[str, bytes] | None:
    secret = pykube.Secret.objects(pod.api, namespace=pod.namespace).get_or_none(name=name)
    return secret and {key: base64.b64decode(value) for key, value in secret.obj.get("data", {}).items()}


def _chosen(data: dict[str, bytes], items: list[dict[str, Any]] | None) -> dict[str, bytes]:
    return {item["path"]: data[item["key"]] for item in items if item["key"] in data} if items else data


def _mirror(files: dict[str, bytes], folder: Path) -> None:
    for stale in {file.name for file in folder.iterdir()} - files.keys():
        (folder / stale).unlink()
    for name, content in files.items():
        file = folder / name
        if not file.exists() or file.read_bytes() != content:
            draft = folder.with_name(f"..{folder.name}")
            draft.write_bytes(content)
            draft.replace(file)
