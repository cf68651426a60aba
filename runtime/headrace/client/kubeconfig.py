"""Reads a kubeconfig as kubectl does, which the library does only in part."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

from kubernetes.aio.client import Configuration
from kubernetes.aio.config.kube_config import FileOrData, KubeConfigLoader, KubeConfigMerger

from headrace.client.exec_plugin import cluster_info, run_plugin

Json = dict[str, Any]

_BEFORE_A_PLUGIN = ("token", "tokenFile", "username", "client-certificate", "client-certificate-data")


class _LoaderWithoutPlugins(KubeConfigLoader):
    async def load_from_exec_plugin(self) -> bool:
        return False


class Kubeconfig:
    """One context of a list of files. `settings` has its address and credentials after `log_in`."""

    def __init__(self, paths: str, context: str | None) -> None:
        self._files = KubeConfigMerger(paths)
        files = self._files.config_files.values()
        # For kubectl the first file that names a current context wins; for the library, the last.
        context = context or next(filter(None, (file.get("current-context") for file in files)), None)
        known = [each["name"] for file in files for each in file.get("contexts") or ()]
        if context not in known:
            cause = f"it has no context {context!r}" if context else "it has no current context"
            raise LookupError(f"{cause}; pass --context with one of: {', '.join(known) or 'none'}")
        loader: type[KubeConfigLoader] = _LoaderWithoutPlugins
        self._loader = loader(self._files.config, context, config_base_path=None)
        chosen = self._loader.current_context["context"]
        self._user, self._user_folder = self._find("user", chosen.get("user"))
        self._cluster, _ = self._find("cluster", chosen["cluster"])
        self.context: str = self._loader.current_context["name"]
        self.namespace: str = chosen.get("namespace") or "default"
        self.certificate_from_plugin = False
        self.settings = Configuration()
        self.settings.disable_strict_ssl_verification = True  # Many clusters' CAs have no keyUsage.

    async def log_in(self) -> None:
        """Call it again when the credentials have expired."""
        settings = self.settings
        await self._loader.load_and_set(settings)
        if not self._user.get("exec") or any(map(self._user.get, _BEFORE_A_PLUGIN)):
            return
        cluster = cluster_info(self._cluster, settings.ssl_ca_cert)
        given = await run_plugin(self._user["exec"], self._user_folder, cluster)
        if given.token:
            settings.api_key["BearerToken"] = f"Bearer {given.token}"
        if given.client_key_data:
            self.certificate_from_plugin = True
            settings.cert_file = _as_file(given.client_certificate_data)
            settings.key_file = _as_file(given.client_key_data)

    def impersonation(self) -> list[tuple[str, str]]:
        """The headers for the user's `as`."""
        user = self._user
        extras = (user.get("as-user-extra") or {}).items()
        named = [("User", [user.get("as")]), ("Uid", [user.get("as-uid")]), ("Group", user.get("as-groups"))]
        named += [(f"Extra-{quote(key, safe='')}", values) for key, values in extras]
        return [(f"Impersonate-{name}", value) for name, values in named for value in values or () if value]

    def _find(self, kind: str, name: str | None) -> tuple[Json, Path]:
        """The first entry of that name, and the folder of its file."""
        for path, file in self._files.config_files.items():
            for each in file.get(f"{kind}s") or ():
                if each["name"] == name:
                    return each.get(kind) or {}, Path(path).absolute().parent
        return {}, Path.cwd()


def _as_file(pem: str) -> Any:
    """The path of a private file, which is deleted at exit."""
    return FileOrData({"pem-data": pem}, "pem", base64_file_content=False).as_file()
