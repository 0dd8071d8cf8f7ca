# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Asks the etcd member on this host about itself and the others, over etcd's own HTTP interface."""

from __future__ import annotations

import base64
import http.client
import json
import os
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from .._model.distributions import DISTRIBUTIONS
from .._model.errors import UserError
from .._model.observations import EtcdMember, EtcdReport, metric_values
from .._model.raw import Json
from .certificate import certificate_expiry
from .reader import parallel_map

_LOCAL_ENDPOINT = "https://127.0.0.1:2379"
_TIMEOUT = 5
_SNAPSHOT_TIMEOUT = 60
_SILENT = (OSError, http.client.HTTPException, ValueError)


class EtcdAccess(NamedTuple):
    endpoint: str
    ca_cert: str
    client_cert: str
    client_key: str


def find_access(options: Mapping[str, str]) -> EtcdAccess | None:
    """Returns how to reach etcd, or None if there is no sign of it. The options win over what is found on the host."""
    found = _from_environment_file(options["env_file"]) or _from_distribution()
    if found is None and not options.get("endpoint"):
        return None
    given = {name: options[name] for name in EtcdAccess._fields if options.get(name)}
    return (found or EtcdAccess("", "", "", ""))._replace(**given)


def settings_in(environment_file: Path) -> dict[str, str]:
    """Reads the environment file of the etcd service. Where there is none, it has no settings."""
    try:
        lines = environment_file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise UserError(f"{environment_file} cannot be read: {error.strerror}") from None
    pairs = (line.partition("=") for line in lines)
    return {name.strip(): value.strip().strip("\"'") for name, _, value in pairs}


def _from_environment_file(path: str) -> EtcdAccess | None:
    """Takes etcdctl's settings from where kubespray leaves them."""
    settings = settings_in(Path(path))
    if not settings:
        return None
    endpoint = settings.get("ETCDCTL_ENDPOINTS", _LOCAL_ENDPOINT).split(",")[0]
    return EtcdAccess(endpoint, *(settings.get(f"ETCDCTL_{name}", "") for name in ("CACERT", "CERT", "KEY")))


def _from_distribution() -> EtcdAccess | None:
    for files in (distribution.etcd_files for distribution in DISTRIBUTIONS):
        if files and os.path.exists(files.marker):
            return EtcdAccess(files.endpoint, files.ca_cert, files.client_cert, files.client_key)
    return None


def _client_urls(member: Json) -> list[str]:
    return list(member.get("clientURLs") or ())


class EtcdClient:
    def __init__(self, access: EtcdAccess) -> None:
        if urlsplit(access.endpoint).scheme not in ("http", "https"):
            raise UserError("the endpoint is not a URL such as https://127.0.0.1:2379")
        self._endpoint = access.endpoint
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        try:
            if access.ca_cert:
                self._tls.load_verify_locations(access.ca_cert)
            if access.client_cert:
                self._tls.load_cert_chain(access.client_cert, access.client_key or None)
        except OSError as error:
            raise UserError(f"its certificates do not load: {error.strerror}") from None

    def report(self) -> EtcdReport:
        try:
            problem = self._health_problem(self._endpoint)
        except ssl.SSLError as error:  # it is there, and will not talk to us
            return EtcdReport(error=f"TLS with {self._endpoint} failed: {error.reason}")
        own_id, listed = self._member_list()
        # A member that serves HTTP on a port of its own speaks only gRPC at the address that the others know.
        own_ports = {urlsplit(url).port for raw in listed if str(raw["ID"]) == own_id for url in _client_urls(raw)}
        asks_peers = urlsplit(self._endpoint).port in own_ports

        def member(raw: Json) -> EtcdMember:
            identity = str(raw["ID"])
            if identity == own_id:
                is_healthy = not problem
            else:
                is_healthy = not asks_peers or any(map(self._may_be_healthy, _client_urls(raw)))
            return EtcdMember(identity, raw.get("name") or identity, is_healthy, bool(raw.get("isLearner")))

        members = tuple(parallel_map(member, listed))
        if any(member.learner and member.id == own_id for member in members):
            problem = "it is a learner, and has no vote yet"
        version = str(self._ask("GET", "/version").get("etcdserver", ""))
        report = EtcdReport(True, not problem, problem, own_id, members, version)
        return self._with_readiness(report) if version else report

    def _with_readiness(self, report: EtcdReport) -> EtcdReport:
        try:
            metrics = self._read(self._endpoint, "GET", "/metrics").decode()
        except _SILENT:
            metrics = ""
        expiry = certificate_expiry(self._endpoint, self._tls)
        # An empty request lists the alarms, and changes none.
        alarms = self._ask("POST", "/v3/maintenance/alarm").get("alarms") or ()
        return report._replace(
            size=max(metric_values(metrics, "etcd_mvcc_db_total_size_in_bytes"), default=0),
            quota=max(metric_values(metrics, "etcd_server_quota_backend_bytes"), default=0),
            alarms=tuple(sorted({str(item.get("alarm")) for item in alarms})),
            certificate_expires=0 if isinstance(expiry, str) else expiry,
            leader=any(metric_values(metrics, "etcd_server_is_leader")),
        )

    def snapshot(self) -> Iterator[bytes]:
        try:
            with closing(self._connect(self._endpoint, _SNAPSHOT_TIMEOUT)) as connection:
                connection.request("POST", "/v3/maintenance/snapshot", b"{}")
                response = connection.getresponse()
                if response.status != 200:
                    raise UserError(f"etcd answered {response.status}")
                for line in response:
                    yield base64.b64decode(json.loads(line).get("result", {}).get("blob", ""))
        except _SILENT as error:
            raise UserError(f"etcd does not answer ({error})") from None

    def _health_problem(self, url: str) -> str:
        """Returns why the member is not healthy, or "" if it is.

        /health makes a read through the leader, so it passes only on a member that has rejoined.
        """
        try:
            answer = self._request(url, "GET", "/health")
        except ssl.SSLCertVerificationError:
            raise
        except _SILENT as error:
            if isinstance(error, ssl.SSLError) and "ALERT" in str(error.reason):
                raise
            return f"it does not answer at {url} ({error})"
        if answer.get("health") == "true":
            return ""
        return f"its /health fails ({answer.get('reason') or 'it has no leader, or has an alarm'})"

    def _ask(self, method: str, path: str) -> Json:
        """Returns the member's answer, which is empty if the member is down or its JSON gateway is switched off."""
        try:
            return self._request(self._endpoint, method, path)
        except _SILENT:
            return {}

    def _member_list(self) -> tuple[str, list[Json]]:
        answer = self._ask("POST", "/v3/cluster/member/list")
        return str(answer.get("header", {}).get("member_id", "")), answer.get("members", [])

    def _may_be_healthy(self, url: str) -> bool:
        try:
            return not self._health_problem(url)
        except ssl.SSLError:  # it answers, and only it can say more
            return True

    def _connect(self, url: str, timeout: float) -> http.client.HTTPConnection:
        address = urlsplit(url)
        if address.scheme == "https":
            return http.client.HTTPSConnection(address.netloc, timeout=timeout, context=self._tls)
        return http.client.HTTPConnection(address.netloc, timeout=timeout)

    def _read(self, url: str, method: str, path: str) -> bytes:
        with closing(self._connect(url, _TIMEOUT)) as connection:
            connection.request(method, path, b"{}" if method == "POST" else None)
            return connection.getresponse().read()

    def _request(self, url: str, method: str, path: str) -> Json:
        answer = json.loads(self._read(url, method, path))
        if not isinstance(answer, dict):
            raise ValueError("its answer is not etcd's")
        return answer
