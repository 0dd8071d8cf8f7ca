# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Requests through the `kubernetes` client, which supplies credentials and connections. Its models are not used."""

from __future__ import annotations

import logging
import os
import re
import shutil
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .._model.errors import UserError, did_you_mean
from .errors import UnreachableError
from .transport import CONNECT_TIMEOUT, Response, shut_down

try:
    import urllib3
    import yaml
    from kubernetes.client import Configuration
    from kubernetes.client.rest import RESTClientObject
    from kubernetes.config import ConfigException, kube_config, load_incluster_config

    HAS_CLIENT = True
except ImportError:
    HAS_CLIENT = False

_OVERRIDES = {
    "host": "host",
    "validate_certs": "verify_ssl",
    "ca_cert": "ssl_ca_cert",
    "client_cert": "cert_file",
    "client_key": "key_file",
    "proxy": "proxy",
    "no_proxy": "no_proxy",
}
_TOKEN_CHECK_INTERVAL = 30


class _Complaints(logging.Filter):
    """The client only logs a credential plugin's failure, with the plugin's output, which may hold a secret."""

    heard = False

    def filter(self, record: logging.LogRecord) -> bool:
        self.heard = self.heard or record.levelno >= logging.ERROR
        return False


def _with_credentials(work: Callable[[], None], timeout: float) -> None:
    """Runs what may start a credential plugin, which the client would wait for without end."""
    errors: list[BaseException] = []

    def guarded() -> None:
        try:
            work()
        except Exception as error:
            errors.append(error)

    complaints, thread = _Complaints(), threading.Thread(target=guarded, daemon=True)
    logging.getLogger().addFilter(complaints)
    thread.start()
    thread.join(timeout)
    logging.getLogger().removeFilter(complaints)
    if errors:
        raise errors[0]
    if thread.is_alive() or complaints.heard:
        outcome = f"did not answer in {timeout:g}s" if thread.is_alive() else "failed"
        raise UserError(f"The kubeconfig's credential plugin (exec) {outcome}. Run kubectl with it to see why.")


class ClientTransport:
    def __init__(self, options: Mapping[str, Any], timeout: float) -> None:
        self._options, self._timeout = options, timeout
        self._private = tempfile.mkdtemp(prefix="safeupgrade-")  # the client writes embedded keys to files
        self._config = Configuration()
        self._lock = threading.Lock()
        self._authorization, self._checked = "", -float(_TOKEN_CHECK_INTERVAL)
        try:
            self._configure()
        except BaseException:
            shutil.rmtree(self._private, ignore_errors=True)
            raise
        self._host = str(self._config.host).rstrip("/")
        self._config.retries = False
        self._config.connection_pool_maxsize = 32
        self._pool = RESTClientObject(self._config).pool_manager

    def _configure(self) -> None:
        options = self._options
        source = options.get("kubeconfig") or (None if options.get("host") else os.environ.get("KUBECONFIG"))
        default = os.path.expanduser("~/.kube/config")
        if source or (os.path.exists(default) and not (options.get("host") and options.get("api_key"))):
            self._load(source or default)
        elif os.environ.get("KUBERNETES_SERVICE_HOST") and not options.get("host"):
            try:
                load_incluster_config(self._config)
            except ConfigException as error:
                raise UserError(f"No kubeconfig is given, and the pod's own credentials do not load: {error}") from None
        elif not options.get("host"):
            raise UserError(f"No kubeconfig: {default} does not exist. Set the kubeconfig option, or KUBECONFIG.")
        for option, setting in _OVERRIDES.items():
            if options.get(option) is not None:
                setattr(self._config, setting, options[option])
        if options.get("proxy_headers"):
            self._config.proxy_headers = urllib3.make_headers(**options["proxy_headers"])
        if not self._config.verify_ssl:
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)

    def _load(self, source: str | dict[str, Any]) -> None:
        name = f"The kubeconfig {source}" if isinstance(source, str) else "The inline kubeconfig"
        if isinstance(source, str) and not any(os.path.isfile(os.path.expanduser(p)) for p in source.split(os.pathsep)):
            raise UserError(f"{name} does not exist, or is not a file.")
        load = kube_config.load_kube_config if isinstance(source, str) else kube_config.load_kube_config_from_dict
        context, with_retries = self._options.get("context"), bool(self._options.get("persist_config"))
        kube_config._cleanup_temp_files()  # or it would reuse the files of a transport that is closed
        try:
            _with_credentials(lambda: load(source, context, self._config, with_retries, self._private), self._timeout)
        except UserError:
            raise
        except yaml.YAMLError as error:  # its text quotes the file, keys and all
            mark = getattr(error, "problem_mark", None)
            raise UserError(f"{name} is not valid YAML{f' at line {mark.line + 1}' if mark else ''}.") from None
        except OSError as error:
            raise UserError(f"{name} cannot be read: {error.strerror}.") from None
        except ConfigException as error:
            raise UserError(f"{name} cannot be used: {self._config_problem(source, error)}") from None
        except Exception as error:
            raise UserError(
                f"{name} is malformed ({type(error).__name__}). Check it with kubectl config view."
            ) from None

    def _config_problem(self, source: str | dict[str, Any], error: Exception) -> str:
        context = self._options.get("context")
        if context and isinstance(source, str) and "contexts list" in str(error):
            known = [item["name"] for item in kube_config.KubeConfigMerger(source).config["contexts"]]
            return f"it has no context '{context}'.{did_you_mean(context, known)}"
        return str(error).partition("{")[0]

    def _credentials(self) -> str:
        options = self._options
        if options.get("api_key"):
            return f"Bearer {options['api_key'].strip()}"
        if options.get("username") and options.get("password"):
            return urllib3.make_headers(basic_auth=f"{options['username']}:{options['password']}")["authorization"]

        def refresh() -> None:
            if self._config.refresh_api_key_hook:
                self._config.refresh_api_key_hook(self._config)

        with self._lock:
            if time.monotonic() > self._checked + _TOKEN_CHECK_INTERVAL:
                _with_credentials(refresh, self._timeout)
                self._authorization = str(next(iter(self._config.api_key.values()), "")).strip()
                self._checked = time.monotonic()
            return self._authorization

    def open(self, method: str, path: str, headers: dict[str, str], body: bytes | None, timeout: float) -> Response:
        sent = urllib3.HTTPResponse(headers=headers).headers  # a HTTPHeaderDict, which urllib3 1 does not export
        if authorization := self._credentials():
            sent["Authorization"] = authorization
        if self._options.get("impersonate_user"):
            sent["Impersonate-User"] = self._options["impersonate_user"]
        for group in self._options.get("impersonate_groups") or ():
            sent.add("Impersonate-Group", group)
        limits = urllib3.Timeout(connect=min(CONNECT_TIMEOUT, timeout), read=timeout)
        try:
            reply = self._pool.request(
                method,
                self._host + path,
                body=body,
                headers=sent,
                timeout=limits,
                preload_content=False,
                redirect=False,
            )
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._failure(error) from None
        except ValueError:  # its text would quote the header
            raise UserError("The token or the impersonated name holds characters that HTTP does not allow.") from None

        def chunks() -> Iterator[bytes]:
            try:
                yield from reply.stream(1 << 16)
            except (urllib3.exceptions.HTTPError, OSError) as error:
                raise self._failure(error) from None

        def abort() -> None:
            shut_down(getattr(reply.connection, "sock", None))

        return Response(reply.status, {name.lower(): value for name, value in reply.headers.items()}, chunks(), abort)

    def _failure(self, error: Exception) -> UserError:
        server = re.sub(r"//[^/]*@", "//", self._host)
        cause = re.sub(r"<[^>]*>[:,] ?|HTTPS?Connection\w*\([^)]*\): |//[^/\s]*@", "", str(error))
        if isinstance(error, urllib3.exceptions.SSLError) and re.search(
            "CERTIFICATE|PEM|KEY_VALUES|No such file", cause
        ):
            return UserError(f"TLS with the API server at {server} failed: {cause}. Check the certificates and dates.")
        if isinstance(error, urllib3.exceptions.LocationValueError):
            return UserError("The API server's address is not a URL such as https://host:6443.")
        return UnreachableError(f"Cannot reach the API server at {server}: {cause}")

    def close(self) -> None:
        self._pool.clear()
        shutil.rmtree(self._private, ignore_errors=True)
