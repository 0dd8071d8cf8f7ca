# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""Which proxy a request goes through, by the rules of Go's HTTP client, and so of kubectl."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_network
from urllib.parse import urlsplit


def proxy_from_environment(server: str, environment: Mapping[str, str]) -> str:
    def variable(name: str) -> str:
        return environment.get(name.upper()) or environment.get(name, "")

    if is_exempt(server, f"localhost,127.0.0.0/8,::1,{variable('no_proxy')}"):
        return ""
    return variable(f"{urlsplit(server).scheme}_proxy")


def is_exempt(server: str, no_proxy: str) -> bool:
    url = urlsplit(server)
    host, port = url.hostname or "", url.port or (443 if url.scheme == "https" else 80)
    return any(_covers(entry.strip().lower(), host, port) for entry in no_proxy.split(",") if entry.strip())


def _covers(entry: str, host: str, port: int) -> bool:
    name = entry.removesuffix(f":{port}").strip("[]")
    with suppress(ValueError):
        return ip_address(host) in ip_network(name, strict=False)
    if name.startswith((".", "*.")):  # the subdomains alone
        return host.endswith(name.removeprefix("*"))
    return name in ("*", host) or host.endswith(f".{name}")
