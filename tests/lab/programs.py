"""Programs from conda-forge, installed into a cache on first use. As a script, prints their directory."""

import asyncio
import fcntl
import os
import re
import sys
from pathlib import Path

from rattler import VirtualPackage, install, solve

RELEASES = {"1.29": "1.29.4", "1.30": "1.30.3", "1.31": "1.31.4", "1.32": "1.32.3", "1.33": "1.33.4", "1.34": "1.34.3"}
DEFAULT_VERSION = os.environ.get("LAB_KUBERNETES", "1.34")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "safeupgrade-k8s"


async def _install(specs, prefix):
    records = await solve(["conda-forge"], specs, virtual_packages=VirtualPackage.detect())
    await install(records, target_prefix=prefix, show_progress=False)


def install_into(prefix, *specs):
    asyncio.run(_install(list(specs), prefix))


def programs(*specs):
    prefix = CACHE / re.sub(r"[^\w.]+", "-", "-".join(specs))
    prefix.mkdir(parents=True, exist_ok=True)
    with open(f"{prefix}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (prefix / "complete").exists():
            print(f"Installing {' '.join(specs)} into {CACHE}", file=sys.stderr)
            install_into(prefix, *specs)
            (prefix / "complete").touch()
    return prefix / "bin"


def kubernetes(version=DEFAULT_VERSION):
    release = RELEASES.get(version, version)
    return programs(*(f"kubernetes-{part}={release}" for part in ("server", "client", "node")), "etcd=3.4.16")


if __name__ == "__main__":
    print(programs(*sys.argv[1:]), flush=True)
    os._exit(0)  # rattler's threads can crash the interpreter's own shutdown
