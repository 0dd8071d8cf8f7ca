# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""The file of a record, to which every run adds itself."""

from __future__ import annotations

import json
import os
from pathlib import Path

from ..module_utils._model.errors import UserError
from ..module_utils._model.raw import Json
from ..module_utils._report.record import record_as_markdown, record_as_page
from ..module_utils._runtime.local_controller import LocalController

FORMAT = 1
_RENDERERS = {"html": record_as_page, "md": record_as_markdown}


class UnreadableRecordError(UserError):
    """The file is there, and cannot be opened."""


class RecordFile:
    def __init__(self, given: str, formats: list[str]) -> None:
        self._path, self._formats = Path(os.path.abspath(os.path.expanduser(given))), formats
        if self._path.suffix.lower() != ".json":
            raise UserError(
                f"safeupgrade_record: {given!r} must end in .json. For a page, set safeupgrade_record_formats."
            )
        if not set(formats) <= _RENDERERS.keys():
            raise UserError("safeupgrade_record_formats must be a list of html, md or both.")

    def write(self, run: Json) -> None:
        """Adds a run's entry, or replaces the one that has its ID."""
        runs = {entry["id"]: entry for entry in (*runs_in(self._path), run)}
        record = {"format": FORMAT, "runs": list(runs.values())}
        try:
            pages = {name: _RENDERERS[name](record) for name in self._formats}
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise _not_a_record(self._path, error) from None
        LocalController().save(str(self._path), json.dumps(record, indent=2) + "\n", False)
        for name, page in pages.items():
            LocalController().save(str(self._path.with_suffix(f".{name}")), page, False)


def runs_in(path: Path) -> list[Json]:
    try:
        content = path.read_bytes()
        record: Json = json.loads(content) if content.strip() else {"format": FORMAT, "runs": []}
        if record["format"] != FORMAT or not all(run["id"] and run["nodes"] is not None for run in record["runs"]):
            raise ValueError
        return list(record["runs"])
    except FileNotFoundError:
        return []
    except OSError as error:
        raise UnreadableRecordError(f"The record {path} cannot be read: {error.strerror}.") from None
    except (KeyError, TypeError, ValueError) as error:
        raise _not_a_record(path, error) from None


def _not_a_record(path: Path, error: Exception) -> UserError:
    detail = f": it lacks {error}" if isinstance(error, KeyError) else ""
    return UserError(
        f"{path} is not a record that this version can add to{detail}. Move it away, or name another file."
    )
