"""Lints the modules' and roles' own documentation, and writes docs/reference from it. With --check, only compares."""

import filecmp
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
REFERENCE = ROOT / "docs/reference"


def generate(scratch):
    """From an installed copy: antsibull-docs would otherwise copy the checkout, environments and all."""
    environment = {**os.environ, "ANSIBLE_COLLECTIONS_PATH": str(scratch), "PYTHONPATH": ""}

    def run(*command):
        subprocess.run(list(map(str, command)), check=True, env=environment, stdin=subprocess.DEVNULL)

    run("ansible-galaxy", "collection", "install", ROOT, "--collections-path", scratch)
    run(
        "antsibull-docs",
        "lint-collection-docs",
        "--plugin-docs",
        "--validate-collection-refs=self",
        scratch / "ansible_collections/safeupgrade/k8s",
    )
    (scratch / "reference").mkdir(mode=0o700)
    options = ("--use-current", "--squash-hierarchy", "--output-format=simplified-rst", "--fail-on-error")
    run("antsibull-docs", "collection", *options, "--dest-dir", scratch / "reference", "safeupgrade.k8s")
    return scratch / "reference"


with tempfile.TemporaryDirectory() as directory:
    fresh = generate(Path(directory))
    if "--check" in sys.argv:
        names = {path.name for place in (fresh, REFERENCE) for path in place.iterdir()}
        if stale := names - set(filecmp.cmpfiles(fresh, REFERENCE, names, shallow=False)[0]):
            sys.exit(f"docs/reference is out of date ({', '.join(sorted(stale))}). Run make docs.")
    else:
        shutil.rmtree(REFERENCE, ignore_errors=True)
        shutil.copytree(fresh, REFERENCE)
        REFERENCE.chmod(0o755)
