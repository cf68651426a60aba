"""The marks that deployment tools leave on what they apply."""

from headrace.console.workspace import Json, as_map

# How a label, an annotation or a field manager's name starts. Helm is last, as the others may use it.
_MARKS = {
    "Flux": ("kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name"),
    "Argo CD": ("argocd.argoproj.io/tracking-id", "argocd.argoproj.io/instance", "argocd-controller"),
    "Helm": ("meta.helm.sh/",),
}
_BOOKKEEPING = ("kubectl.kubernetes.io/last-applied", *(mark for marks in _MARKS.values() for mark in marks))
_HELM_LABEL = ("app.kubernetes.io/managed-by", "Helm")  # Other values may be the user's own.


def manager_of(metadata: Json) -> str | None:
    """The tool that applies a resource, and may undo an edit."""
    names = [*as_map(metadata.get("labels")), *as_map(metadata.get("annotations"))]
    names += [entry.get("manager", "") for entry in metadata.get("managedFields") or ()]
    return next((tool for tool, marks in _MARKS.items() if any(n.startswith(marks) for n in names)), None)


def is_bookkeeping(tag: tuple[str, str]) -> bool:
    """Whether a tool wrote this label or annotation, so that it belongs in no editor and no repository."""
    return tag[0].startswith(_BOOKKEEPING) or tag == _HELM_LABEL
