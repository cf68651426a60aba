"""The files that are generated from the models."""

from hack.generate import ROOT, files


def test_they_are_current():
    stale = [str(path) for path, text in files().items() if path.read_text(encoding="utf-8") != text]
    assert not stale, "run `python -m hack.generate`"


def test_a_crd_fits_in_the_annotation_of_kubectl_apply():
    assert max(path.stat().st_size for path in (ROOT / "crds").iterdir()) < 200 * 1024
