# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What the tasks of one ansible-playbook run share. Each task has a process of its own, so it is kept in files."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any

from ansible import constants

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.annotations import short_digest


class RunStore:
    """It lives in Ansible's private directory for the run, which goes when the run ends."""

    def __init__(self) -> None:
        self.directory = Path(constants.DEFAULT_LOCAL_TMP, "safeupgrade")

    def join(self, directory: str) -> None:
        """Shares the state of the run that started this one."""
        self.directory.symlink_to(directory)

    def _path(self, kind: str, name: str) -> Path:
        return self.directory / f"{kind}-{short_digest(name)}.json"

    def read(self, kind: str, name: str = "") -> Any:
        """None if there is no such entry."""
        try:
            return json.loads(self._path(kind, name).read_text())
        except FileNotFoundError:
            return None

    def write(self, kind: str, name: str, value: object) -> None:
        self.directory.mkdir(exist_ok=True)
        draft = self.directory / f"draft-{os.getpid()}"
        draft.write_text(json.dumps(value))
        draft.replace(self._path(kind, name))

    def take(self, kind: str, name: str = "") -> Any:
        """Reads an entry and removes it."""
        value = self.read(kind, name)
        self._path(kind, name).unlink(missing_ok=True)
        return value
