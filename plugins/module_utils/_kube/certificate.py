# SPDX-License-Identifier: GPL-3.0-or-later
# Private to this collection: it can change in any release.
"""When the certificate of a server expires."""

from __future__ import annotations

import calendar
import re
import socket
import ssl
import time
from urllib.parse import urlsplit

_TIMEOUT = 3
# The end of X.509's validity, as a UTCTime or, from 2050, a GeneralizedTime. The standard library has no parser.
_NOT_AFTER = re.compile(rb"\x30[\x1e\x20]\x17\x0d\d{12}Z(?:\x17\x0d(\d{12})|\x18\x0f(\d{14}))Z")


def certificate_expiry(url: str, tls: ssl.SSLContext | None = None) -> float | str:
    """Returns when the server's certificate expires, or why that is not known.

    Nothing is sent after the handshake, so the server need not be trusted.
    """
    address = urlsplit(url)
    if address.scheme != "https":
        return "it is not reached over TLS"
    if tls is None:
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    try:
        connection = socket.create_connection((address.hostname, address.port or 443), _TIMEOUT)
        with connection, tls.wrap_socket(connection, server_hostname=address.hostname) as secured:
            match = _NOT_AFTER.search(secured.getpeercert(binary_form=True) or b"")
    except OSError:
        return "it takes no direct connection from here"
    if match is None:
        return "its certificate cannot be read"
    return calendar.timegm(time.strptime((match[2] or b"20" + match[1]).decode(), "%Y%m%d%H%M%S"))
