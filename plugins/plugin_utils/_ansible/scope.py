# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Evaluates kubespray's own templates and conditions, without running its tasks."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from ansible import template
from ansible.errors import AnsibleError, AnsibleUndefinedVariable
from ansible.parsing.dataloader import DataLoader

from ...module_utils._model.errors import UserError

_WORD = re.compile(r"(?<![\w.])[A-Za-z_]\w*")
_EXPRESSION = re.compile(r"{[{%].*?[%}]}", re.DOTALL)
_QUOTED = re.compile(r"'[^']*'|\"[^\"]*\"")


class UndefinedError(UserError):
    """A template needs what only the run has, such as a host's facts."""


def trusted(value: Any) -> Any:
    """Marks what was read from kubespray's files as templates, which ansible-core asks for from 2.19."""
    if isinstance(value, dict):
        return {key: trusted(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(trusted, value))
    return getattr(template, "trust_as_template", str)(value) if isinstance(value, str) else value


def as_template(condition: object) -> str:
    text = str(condition)
    return text if text.lstrip().startswith("{{") else f"{{{{ true if ({text}) else false }}}}"


def names_in(text: object) -> list[str]:
    """Returns the names that a template reads."""
    expressions = _EXPRESSION.findall(text) if isinstance(text, str) else ()
    return [name for expression in expressions for name in _WORD.findall(_QUOTED.sub("", expression))]


class Scope:
    def __init__(self, variables: Mapping[str, Any]) -> None:
        self.raw = dict(variables)
        self._templar = template.Templar(loader=DataLoader(), variables=self.raw)

    def with_variables(self, variables: Mapping[str, Any]) -> Scope:
        return Scope({**self.raw, **variables})

    def render(self, value: Any) -> Any:
        try:
            return self._templar.template(value)
        except AnsibleUndefinedVariable as error:
            raise UndefinedError(str(error)) from None
        except (AnsibleError, TypeError, ValueError) as error:
            raise UserError(str(error)) from None

    def value(self, name: str, default: Any = None) -> Any:
        try:
            return self.render(self.raw.get(name, default))
        except UserError:
            return default

    def holds(self, condition: object) -> bool:
        return str(self.render(trusted(as_template(condition)))).strip().lower() == "true"

    def sources(self, text: object) -> list[str]:
        """Returns the variables that a template reads, and then those that these read."""
        found = names_in(text)
        for name in found:  # The list grows meanwhile.
            found += [other for other in names_in(self.raw.get(name)) if other not in found]
        return [name for name in dict.fromkeys(found) if name in self.raw]
