# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which variables a checkout of kubespray declares, and which it reads."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import yaml
from ansible.module_utils.common.yaml import SafeLoader

from ...module_utils._model.annotations import short_digest
from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json

LIST, MAPPING = "list", "mapping"
_WORD = re.compile(r"\w+")
_DOWNLOAD = re.compile(r"downloads\.\w+")
_JINJA_COMMENT = re.compile(r"{#.*?#}", re.DOTALL)
_BUILT_NAME = re.compile(r"""lookup\(['"](?:ansible\.builtin\.)?vars['"].*[+~]\s*['"](_\w+)['"]\s*\)""")
_SAMPLE_VARIABLE = re.compile(r"^(?:# ?)?([a-z]\w+):", re.MULTILINE)


class _Loader(SafeLoader):
    """Takes Ansible's own tags too."""


_Loader.add_multi_constructor("!", lambda loader, tag, node: None)


def load_yaml(path: Path) -> Any:
    try:
        return yaml.load(path.read_bytes(), _Loader)
    except (OSError, yaml.YAMLError):
        raise UserError(f"{path} cannot be read as YAML.") from None


def release_of(kubespray: Path) -> str:
    """Returns the checkout's version, which the branch master takes from the release that it will become."""
    for name in ("galaxy.yml", "MANIFEST.json"):  # An installed collection has only the second.
        if (kubespray / name).is_file():
            content = load_yaml(kubespray / name)
            return f"v{content.get('collection_info', content).get('version')}"
    return ""


def role_variables(role: Path, *folders: str) -> Json:
    paths = (path for folder in folders for path in sorted((role / folder).rglob("*.y*ml")))
    return {name: value for path in paths for name, value in (load_yaml(path) or {}).items()}


def kind_of(value: object) -> str:
    return LIST if isinstance(value, list) else MAPPING if isinstance(value, dict) else ""


def declared_variables(kubespray: Path, defaults_role: Path) -> dict[str, str]:
    """Returns the variables that are meant for users, each with the kind and the digest of any literal default."""
    declared: dict[str, str] = {}
    for path in sorted((kubespray / "inventory/sample/group_vars").rglob("*.yml")):
        declared |= dict.fromkeys(_SAMPLE_VARIABLE.findall(path.read_text(encoding="utf-8")), ":")
        declared |= {name: f"{kind_of(value)}:" for name, value in (load_yaml(path) or {}).items()}
    for role in (*sorted(path.parent for path in (kubespray / "roles").rglob("defaults")), defaults_role):
        for name, value in role_variables(role, "defaults").items():
            text = str(value).lower()
            declared[name] = f"{kind_of(value)}:{'' if '{{' in text or '{%' in text else short_digest(text)[:6]}"
    return declared


class ReadNames:
    """The names that these files may read. A default can outlive its last use, so keys and comments do not count."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._words: set[str] = set()
        self._built: list[tuple[str, set[str]]] = []  # the end of a name that is put together, and the file's words
        for path in files:
            self.add(_text_that_is_read(path))

    def add(self, text: str) -> None:
        self._words.update(_WORD.findall(text), _DOWNLOAD.findall(text))
        self._built += [(end, set(re.findall("[a-z0-9]+", text))) for end in _BUILT_NAME.findall(text)]

    def __contains__(self, item: object) -> bool:
        name = str(item)
        parts = set(name.split("_"))
        return name in self._words or any(name.endswith(end) and parts <= words for end, words in self._built)


def files_in(kubespray: Path) -> Iterator[Path]:
    """Yields the files of the roles and the playbooks that a run may use."""
    for path in sorted((*kubespray.glob("roles/**/*"), *kubespray.glob("playbooks/**/*"))):
        is_for_a_run = path.suffix not in (".md", ".pyc") and "molecule" not in path.relative_to(kubespray).parts
        if is_for_a_run and path.is_file():
            yield path


def _text_that_is_read(path: Path) -> str:
    if path.suffix in (".yml", ".yaml") and not {"templates", "files"} & set(path.parts[-4:]):
        try:
            return "\n".join(strings_in(load_yaml(path)))
        except UserError:
            pass  # Its whole text counts, which can only spare a variable.
    return _JINJA_COMMENT.sub("", path.read_text(encoding="utf-8", errors="replace"))


def strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        yield from (key for key in value if "{{" in str(key))
        yield from strings_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from strings_in(item)
