"""Runs the tools that need a real copy of the collection, and not a link to the checkout.

`sanity` runs ansible-test's checks and lints the documentation. `docs` writes the reference to build/reference.
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# These download their own requirements from outside a package index.
SKIPPED = "ansible-doc changelog import pep8 pslint pylint runtime-metadata validate-modules yamllint"


def run(*command, cwd=None):
    subprocess.run(list(map(str, command)), check=True, cwd=cwd, stdin=subprocess.DEVNULL)


def sanity(copy):
    skips = [f"--skip-test={name}" for name in SKIPPED.split()]
    run("ansible-test", "sanity", "--local", "--python={}.{}".format(*sys.version_info), *skips, cwd=copy)
    run("antsibull-docs", "lint-collection-docs", "--plugin-docs", "--validate-collection-refs=self", copy)


def docs(_copy):
    target = ROOT / "build/reference"
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    options = ("--use-current", "--squash-hierarchy", "--output-format=simplified-rst", "--fail-on-error")
    run("antsibull-docs", "collection", *options, "--dest-dir", target, "safeupgrade.k8s")


with tempfile.TemporaryDirectory() as directory:
    os.environ.update(ANSIBLE_COLLECTIONS_PATH=directory, PYTHONPATH="")
    run("ansible-galaxy", "collection", "install", ROOT, "--collections-path", directory)
    {"sanity": sanity, "docs": docs}[sys.argv[1]](Path(directory, "ansible_collections/safeupgrade/k8s"))
