# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""What a kubeconfig means, by kubectl's rules. The Python client merges files and fields by other rules."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from .._model.errors import UserError, did_you_mean
from .._model.raw import Json
from .transport import kubeconfig_paths

_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
_PATH_FIELDS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_EXCLUSIVE_FIELDS = (
    ("certificate-authority", "certificate-authority-data"),
    ("client-certificate", "client-certificate-data"),
    ("client-key", "client-key-data"),
    ("token", "username"),
    ("exec", "auth-provider"),
)


@dataclass
class Context:
    """The chosen context's cluster and user, with the fields named as in a kubeconfig."""

    name: str = ""
    cluster: Json = field(default_factory=dict)
    user: Json = field(default_factory=dict)
    user_name: str = ""
    user_file: str = ""  # where the user was defined


@dataclass
class _Merged:
    current_context: str = ""
    entries: dict[tuple[str, str], Json] = field(default_factory=dict)  # by kind and name
    files: dict[tuple[str, str], str] = field(default_factory=dict)

    def add(self, config: Json, path: str) -> None:
        """Merges in one kubeconfig. The first file to set the current context, or to define a name, wins."""
        self.current_context = self.current_context or str(config.get("current-context") or "")
        for kind in ("cluster", "user", "context"):
            items = config.get(f"{kind}s") or []
            if len({item["name"] for item in items}) < len(items):
                raise UserError(f"The kubeconfig {path} has two {kind}s of the same name.")
            for item in items:
                key = (kind, str(item["name"]))
                if key not in self.entries:
                    self.entries[key] = _with_full_paths(item.get(kind) or {}, os.path.dirname(path))
                    self.files[key] = path


def load_context(options: Mapping[str, Any]) -> Context:
    """Returns the context to connect with. Module options overrule the kubeconfig, as kubectl's flags do."""
    merged = _merge(_configs(options))
    name = options.get("context") or merged.current_context
    if name:
        context = _named_context(merged, name)
    elif os.environ.get("KUBERNETES_SERVICE_HOST") and not (options.get("host") or options.get("kubeconfig")):
        context = _in_cluster()
    else:
        context = Context()
    _apply_options(context, options)
    _validate(context)
    return context


def _configs(options: Mapping[str, Any]) -> Iterable[tuple[Any, str]]:
    if isinstance(options.get("kubeconfig"), dict):
        return [(options["kubeconfig"], "")]
    return [(_read(path), os.path.abspath(path)) for path in kubeconfig_paths(options)]


def _read(path: str) -> Any:
    try:
        content = Path(path).read_bytes()
        # YAML has no place for the tabs that JSON may be indented with.
        return json.loads(content) if content.lstrip().startswith(b"{\n\t") else yaml.safe_load(content)
    except OSError as error:
        raise UserError(f"The kubeconfig {path} cannot be read: {error.strerror}.") from None
    except (yaml.YAMLError, ValueError) as error:  # its text quotes the file, keys and all
        mark = getattr(error, "problem_mark", None)
        place = f" at line {mark.line + 1}" if mark else ""
        raise UserError(f"The kubeconfig {path} is not valid YAML{place}.") from None


def _merge(configs: Iterable[tuple[Any, str]]) -> _Merged:
    merged = _Merged()
    for config, path in configs:
        try:
            merged.add(config or {}, path)
        except (AttributeError, KeyError, TypeError):
            name = f"kubeconfig {path}" if path else "inline kubeconfig"
            raise UserError(f"The {name} is malformed. Check it with kubectl config view.") from None
    return merged


def _with_full_paths(entry: Json, directory: str) -> Json:
    entry = {key: value for key, value in entry.items() if value not in (None, "")}
    for key in entry.keys() & _PATH_FIELDS:
        entry[key] = os.path.join(directory, entry[key])
    if "exec" in entry and os.sep in entry["exec"].get("command", ""):
        entry["exec"] = {**entry["exec"], "command": os.path.join(directory, entry["exec"]["command"])}
    return entry


def _named_context(merged: _Merged, name: str) -> Context:
    if ("context", name) not in merged.entries:
        known = [other for kind, other in merged.entries if kind == "context"]
        raise UserError(f"The kubeconfig has no context '{name}'.{did_you_mean(name, known)}")
    chosen = merged.entries["context", name]
    cluster, user = ("cluster", str(chosen.get("cluster"))), ("user", str(chosen.get("user")))
    return Context(
        name, merged.entries.get(cluster, {}), merged.entries.get(user, {}), user[1], merged.files.get(user, "")
    )


def _in_cluster() -> Context:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    address = f"[{host}]" if ":" in host else host
    cluster = {"server": f"https://{address}:{port}", "certificate-authority": f"{_SERVICE_ACCOUNT}/ca.crt"}
    return Context(cluster=cluster, user={"tokenFile": f"{_SERVICE_ACCOUNT}/token"})


def _apply_options(context: Context, options: Mapping[str, Any]) -> None:
    cluster, user = context.cluster, context.user
    if options.get("host"):
        cluster["server"] = options["host"]
        cluster.pop("tls-server-name", None)
    cluster.setdefault("server", os.environ.get("KUBERNETES_MASTER", ""))
    if options.get("ca_cert"):
        _drop(cluster, "certificate-authority-data", "insecure-skip-tls-verify")
        cluster["certificate-authority"] = options["ca_cert"]
    if options.get("validate_certs") is not None:
        cluster["insecure-skip-tls-verify"] = not options["validate_certs"]
    if options.get("validate_certs") is False:
        _drop(cluster, "certificate-authority", "certificate-authority-data")
    if options.get("api_key") or options.get("username"):
        user.clear()  # a certificate would win over the credentials that were given
    if options.get("api_key"):
        user["token"] = options["api_key"].strip()
    elif options.get("username"):
        user.update(username=options["username"], password=options.get("password") or "")
    for option, name in (("client_cert", "client-certificate"), ("client_key", "client-key")):
        if options.get(option):
            _drop(user, f"{name}-data")
            user[name] = options[option]
    for option, name in (("impersonate_user", "as"), ("impersonate_groups", "as-groups")):
        if options.get(option):
            user[name] = options[option]


def _drop(entry: Json, *keys: str) -> None:
    for key in keys:
        entry.pop(key, None)


def _validate(context: Context) -> None:
    cluster, user = context.cluster, context.user
    if not cluster["server"]:
        if context.name:
            raise UserError(f"The kubeconfig's context '{context.name}' names no cluster that has a server.")
        raise UserError("No kubeconfig names a current context. Set the kubeconfig or context option, or KUBECONFIG.")
    given = {*cluster, *user}
    for first, second in _EXCLUSIVE_FIELDS:
        if {first, second} <= given:
            raise UserError(f"The kubeconfig sets both {first} and {second}, which kubectl refuses too.")
    if cluster.get("insecure-skip-tls-verify") and given & {"certificate-authority", "certificate-authority-data"}:
        raise UserError("The kubeconfig sets both a certificate authority and insecure-skip-tls-verify.")
    if given & {"client-certificate", "client-certificate-data"} and not given & {"client-key", "client-key-data"}:
        raise UserError("The kubeconfig has a client certificate without its key.")
    if given & {"as-uid", "as-groups", "as-user-extra"} and "as" not in given:
        raise UserError("The kubeconfig impersonates groups or attributes, but names no user to impersonate.")


def save_auth_provider(context: Context) -> None:
    """Writes refreshed tokens back to the file that the user came from."""
    config = _read(context.user_file)
    for item in config["users"]:
        if str(item["name"]) == context.user_name:
            item["user"]["auth-provider"] = context.user["auth-provider"]
    Path(context.user_file).write_text(yaml.safe_dump(config))
