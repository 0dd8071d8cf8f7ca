"""Debian's packages, downloaded and unpacked into a cache. They are never installed, so this needs no root."""

import fcntl
import subprocess

from .programs import CACHE


def apt_get(directory):
    """The command, with lists and a cache of its own."""
    for partial in ("lists/partial", "archives/partial"):
        (directory / partial).mkdir(parents=True, exist_ok=True)
    options = (f"-oDir::State::lists={directory}/lists", f"-oDir::Cache={directory}", "-oDebug::NoLocking=1")
    command = ["apt-get", "-qq", *options]
    subprocess.run([*command, "update"], check=True)
    return command


def debian_programs(*packages):
    directory = CACHE / "-".join(("debian", *packages))
    directory.mkdir(parents=True, exist_ok=True)
    with open(directory / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (directory / "complete").exists():
            subprocess.run([*apt_get(directory), "download", *packages], check=True, cwd=directory)
            for package in directory.glob("*.deb"):
                subprocess.run(["dpkg-deb", "--extract", package, directory], check=True)
            (directory / "complete").touch()
    return directory / "usr/bin"
