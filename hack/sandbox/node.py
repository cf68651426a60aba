"""The stand-in node: runs each pod that has no node yet as a process of this machine."""

import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Self

import pykube
import requests

from hack.process import Process
from hack.sandbox.pod import TICK, LocalPod

FORCED_GRACE = 2  # What a kubelet still gives a force-deleted pod.


class Node:
    def __init__(self, api: pykube.HTTPClient, folder: Path) -> None:
        self._api = api
        self._folder = folder
        self._pods: dict[tuple[str, str], LocalPod] = {}
        self._closed = False
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        self._folder.mkdir()
        threading.Thread(target=self._watch, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
        for pod in self._pods.values():
            pod.end(grace=0)
        for pod in self._pods.values():
            pod.join()

    def process(self, namespace: str, pod: str) -> Process:
        """The pod's current process, to kill it, freeze it or read its log."""
        process = self._pods[namespace, pod].process
        if process is None:
            raise LookupError(f"pod {namespace}/{pod} has not started")
        return process

    def _watch(self) -> None:
        pods = pykube.Pod.objects(self._api, namespace=pykube.all)
        while not self._closed:
            with suppress(requests.RequestException):  # An idle watch times out.
                for event in pods.watch(since="0"):  # Begins with the pods that exist.
                    with self._lock:
                        if event.type != "ERROR" and not self._closed:
                            self._follow(event.object, gone=event.type == "DELETED")
            time.sleep(TICK)

    def _follow(self, pod: pykube.Pod, *, gone: bool) -> None:
        key = pod.namespace, pod.name
        if key not in self._pods and "nodeName" not in pod.obj["spec"]:
            self._pods[key] = LocalPod(pod, self._folder)
            self._pods[key].start()
        if key in self._pods and (gone or "deletionTimestamp" in pod.metadata):
            self._pods[key].end(FORCED_GRACE if gone else pod.metadata["deletionGracePeriodSeconds"])
