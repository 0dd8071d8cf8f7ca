# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""An HTTP API that is reached directly, or through the API server's Service proxy."""

import http.client
import json
import re
import ssl
from collections.abc import Callable
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import HTTPSHandler, Request, build_opener

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator
from ansible.module_utils.urls import basic_auth_header, make_context

from ...module_utils._model.errors import UserError
from ...module_utils._model.raw import Json
from ...module_utils._model.text import masked, one_line

ENDPOINT_OPTIONS: Json = {
    "url": {"type": "str"},
    "service": {"type": "str"},
    "token": {"type": "str"},
    "username": {"type": "str"},
    "password": {"type": "str"},
    "headers": {"type": "dict"},
    "ca_cert": {"type": "path"},
    "validate_certs": {"type": "bool", "default": True},
}
_SERVICE = re.compile(r"([-a-z0-9]+)/((?:https?:)?[-a-z0-9]+:[-a-z0-9]+)((?:/[-\w]+)*)/?")
_TIMEOUT = 20
FIRST_CONTACT = 3  # seconds: what has never answered is more likely a wrong address than a restart


class NoAnswerError(UserError):
    """It may answer later, as one that is being moved does."""


def checked_options(given: object, spec: Json, variable: str) -> Json:
    if not isinstance(given, dict):
        raise UserError(f"{variable} must be a mapping, such as {{url: 'http://monitor:9090'}}.")
    checked = ArgumentSpecValidator({**ENDPOINT_OPTIONS, **spec}).validate(given)
    if checked.error_messages:
        raise UserError(f"{variable} has a key that is unknown, missing or wrong: {checked.error_messages[0]}")
    options: Json = checked.validated_parameters
    if bool(options["url"]) == bool(options["service"]):
        raise UserError(f"{variable} needs either url or service.")
    if options["url"] and not re.fullmatch(r"https?://[^@\s?#]+", options["url"]):
        raise UserError(f"{variable}: url must start with http:// or https://, and hold no password or query.")
    if options["service"] and not _SERVICE.fullmatch(options["service"]):
        raise UserError(f"{variable}: service must be NAMESPACE/NAME:PORT, such as monitoring/prometheus-k8s:9090.")
    if options["service"] and any(options[key] for key in ("token", "username", "headers", "ca_cert")):
        raise UserError(f"{variable}: the API server passes no credentials on to a service. Use url.")
    return options


def secrets_of(options: Json) -> list[str]:
    given = (options.get("token"), options.get("password"), *(options.get("headers") or {}).values())
    return [str(secret).strip() for secret in given if secret]


class Endpoint:
    def __init__(
        self, name: str, options: Json, through_api_server: Callable[[str, str, Json | None], tuple[int, str]]
    ) -> None:
        self._options, self._through_api_server = options, through_api_server
        self.title = f"{name} at {options['service'] or urlsplit(options['url']).netloc}"

    def request(self, method: str, path: str, body: Json | None = None) -> Any:
        status, text = (self._proxied if self._options["service"] else self._direct)(method, path, body)
        text = masked(text, secrets_of(self._options))
        if status in (0, 429) or status >= 500:
            hint = " A NetworkPolicy may keep the API server out: if so, use url." if self._options["service"] else ""
            raise NoAnswerError(f"{self.title} does not answer: {_excerpt(text) or status}.{hint}")
        if status >= 300:
            raise UserError(f"{self.title} answered {status} to {path.partition('?')[0]}: {_excerpt(text)}.")
        try:
            return json.loads(text or "null")
        except ValueError:
            raise UserError(f"{self.title} did not answer with JSON. Check the address, and any path prefix.") from None

    def _proxied(self, method: str, path: str, body: Json | None) -> tuple[int, str]:
        namespace, service, prefix = _SERVICE.findall(self._options["service"])[0]
        return self._through_api_server(
            method, f"/api/v1/namespaces/{namespace}/services/{service}/proxy{prefix}{path}", body
        )

    def _direct(self, method: str, path: str, body: Json | None) -> tuple[int, str]:
        options = self._options
        url, data = options["url"].rstrip("/") + path, None if body is None else json.dumps(body).encode()
        request = Request(url, data, {"Content-Type": "application/json"}, method=method)
        for name, value in (options["headers"] or {}).items():
            request.add_unredirected_header(name, str(value).strip())
        if credentials := _credentials(options):
            request.add_unredirected_header("Authorization", credentials)
        try:
            with build_opener(HTTPSHandler(context=_tls_context(options))).open(request, timeout=_TIMEOUT) as response:
                return response.status, response.read().decode(errors="replace")
        except HTTPError as error:
            return error.code, error.read().decode(errors="replace")
        except (OSError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            if isinstance(cause, ssl.SSLCertVerificationError):
                raise UserError(
                    f"The certificate of {self.title} is not trusted ({cause.verify_message}). Set ca_cert."
                ) from None
            return 0, str(cause)


def _credentials(options: Json) -> str:
    if options["username"]:
        return str(basic_auth_header(options["username"], options["password"] or "").decode())
    return f"Bearer {options['token'].strip()}" if options["token"] else ""


def _tls_context(options: Json) -> ssl.SSLContext:
    context: ssl.SSLContext = make_context(cafile=options["ca_cert"], validate_certs=options["validate_certs"])
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 would refuse private CAs that curl and Go accept
    return context


def _excerpt(text: str) -> str:
    return one_line(text).strip()[:300].rstrip(".")
