# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Who a kubeconfig's user is to the server: request headers, and a client certificate."""

from __future__ import annotations

import json
import os
import subprocess
import time
from base64 import b64decode, b64encode
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from .._model.errors import UserError
from .._model.raw import Json, epoch
from .kubeconfig import Context, save_auth_provider

_REREAD_AFTER = 60.0
_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")
_EXEC_CLUSTER_FIELDS = ("server", "tls-server-name", "insecure-skip-tls-verify", "proxy-url", "disable-compression")


class Credentials(NamedTuple):
    authorization: str = ""
    key_pair: bytes = b""  # a client certificate and its key, in PEM
    expires: float = float("inf")


def content_of(entry: Json, name: str) -> bytes:
    """Returns the content of a field that a kubeconfig gives as a path, or embeds as NAME-data."""
    try:
        return Path(entry[name]).read_bytes() if name in entry else b64decode(entry.get(f"{name}-data", ""))
    except OSError as error:
        raise UserError(f"The kubeconfig's {name} {entry[name]} cannot be read: {error.strerror}.") from None
    except (TypeError, ValueError):
        raise UserError(f"The kubeconfig's {name}-data is not valid base64.") from None


def credentials_of(context: Context, timeout: float, *, persist: bool) -> Credentials:
    user = context.user
    certificate = content_of(user, "client-certificate")
    key_pair = certificate + b"\n" + content_of(user, "client-key") if certificate else b""
    if "tokenFile" in user and ("token" not in user or os.path.exists(user["tokenFile"])):
        token = content_of(user, "tokenFile").decode(errors="replace").strip()
        return Credentials(f"Bearer {token}", key_pair, time.time() + _REREAD_AFTER)
    if "token" in user:
        return Credentials(f"Bearer {user['token']}", key_pair)
    if "username" in user:
        pair = f"{user['username']}:{user.get('password', '')}"
        return Credentials(f"Basic {b64encode(pair.encode()).decode()}", key_pair)
    if "auth-provider" in user:
        return Credentials(_from_oidc(context, persist), key_pair, time.time() + _REREAD_AFTER)
    if "exec" in user and not key_pair:
        return _from_plugin(context, timeout)
    return Credentials(key_pair=key_pair)


def impersonation_headers(user: Json) -> list[tuple[str, str]]:
    headers = [
        (name, user[key]) for key, name in (("as", "Impersonate-User"), ("as-uid", "Impersonate-Uid")) if key in user
    ]
    headers += [("Impersonate-Group", group) for group in user.get("as-groups", ())]
    for key, values in user.get("as-user-extra", {}).items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    return headers


def _from_plugin(context: Context, timeout: float) -> Credentials:
    plugin = context.user["exec"]
    if plugin.get("apiVersion") not in _EXEC_VERSIONS or not plugin.get("command"):
        raise _plugin_error(f"needs a command, and the apiVersion {_EXEC_VERSIONS[0]} or v1beta1")
    if plugin.get("interactiveMode") == "Always":
        raise _plugin_error("needs a terminal (interactiveMode: Always), which a module does not have")
    environment = {**os.environ, **{item["name"]: str(item["value"]) for item in plugin.get("env") or ()}}
    environment["KUBERNETES_EXEC_INFO"] = json.dumps(_exec_info(context))
    command = [plugin["command"], *map(str, plugin.get("args") or ())]
    # No error quotes the plugin's output, which may hold a secret.
    try:
        done = subprocess.run(command, env=environment, input=b"", capture_output=True, timeout=timeout, check=True)
        status = json.loads(done.stdout)["status"]
        key_pair = f"{status.get('clientCertificateData', '')}\n{status.get('clientKeyData', '')}".strip()
        authorization = f"Bearer {status['token']}" if status.get("token") or not key_pair else ""
        expires = epoch(status.get("expirationTimestamp") or "") or float("inf")
    except OSError as error:
        raise _plugin_error(f"{plugin['command']} cannot be run: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise _plugin_error(f"did not answer in {timeout:g}s") from None
    except (subprocess.CalledProcessError, AttributeError, KeyError, TypeError, ValueError):
        raise _plugin_error("failed, or gave no credentials") from None
    return Credentials(authorization, key_pair.encode(), expires)


def _plugin_error(problem: str) -> UserError:
    return UserError(f"The kubeconfig's credential plugin (exec) {problem}. Run kubectl with it to see more.")


def _exec_info(context: Context) -> Json:
    plugin, cluster = context.user["exec"], context.cluster
    spec: Json = {"interactive": False}
    if plugin.get("provideClusterInfo"):
        spec["cluster"] = {name: cluster[name] for name in _EXEC_CLUSTER_FIELDS if cluster.get(name)}
        if authority := content_of(cluster, "certificate-authority"):
            spec["cluster"]["certificate-authority-data"] = b64encode(authority).decode()
        extensions = {item["name"]: item.get("extension") for item in cluster.get("extensions", ())}
        spec["cluster"]["config"] = extensions.get("client.authentication.k8s.io/exec")
    return {"apiVersion": plugin["apiVersion"], "kind": "ExecCredential", "spec": spec}


def _from_oidc(context: Context, persist: bool) -> str:
    """Returns the authorization for an oidc user, whose token the Python client refreshes.

    The client takes half a second to import, so only this function imports it.
    """
    from kubernetes.client import Configuration
    from kubernetes.config.kube_config import KubeConfigLoader

    provider = context.user["auth-provider"]
    if provider.get("name") != "oidc":
        raise UserError(f"The kubeconfig's auth-provider {provider.get('name')} is gone from kubectl. Use exec.")
    before = dict(provider.get("config") or {})
    config = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": context.cluster["server"]}}],
        "users": [{"name": "only", "user": {"auth-provider": provider}}],
    }
    configuration = Configuration()
    try:
        KubeConfigLoader(config, "only").load_and_set(configuration)
        authorization = str(next(iter(configuration.api_key.values())))
    except Exception:  # the client raises errors of many libraries, which may quote the tokens
        raise UserError("The kubeconfig's oidc token cannot be used or refreshed. Run kubectl to see why.") from None
    if persist and context.user_file and provider["config"] != before:
        save_auth_provider(context)
    return authorization
