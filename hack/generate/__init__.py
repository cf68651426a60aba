"""Writes the CRDs, editors' schemas and reference pages from the models: `python -m hack.generate`."""

from pathlib import Path

from hack.generate import crds, editors, reference
from headrace.spec import Flow, Queue

ROOT = Path(__file__).parents[2]


def files() -> dict[Path, str]:
    """What each generated file should hold."""
    texts = {f"docs/reference/{name}": text for name, text in reference.pages().items()}
    for resource in (Queue, Flow):
        kind = resource.__name__.lower()
        texts[f"crds/{kind}s.yaml"] = texts[f"charts/headrace/files/crds/{kind}s.yaml"] = crds.text(resource)
        texts[f"schemas/{kind}.json"] = editors.text(resource)
    return {ROOT / name: text for name, text in texts.items()}
