"""A proxy on loopback, in front of the real API server, that injects faults and records requests."""

import http.client
import json
import socket
import ssl
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from .client import GONE_AWAY

LOSE_REPLY = "lose the reply"
THROTTLE = (429, {"Retry-After": "1"}, b"Too many requests, please try again later.\n")
_EXPIRY = {"type": "ERROR", "object": {"kind": "Status", "code": 410, "message": "too old resource version"}}
EXPIRE = (200, {}, json.dumps(_EXPIRY).encode() + b"\n")


class Request(NamedTuple):
    method: str
    path: str
    body: str

    @property
    def is_write(self):
        return self.method != "GET" and "selfsubjectaccessreviews" not in self.path and "dryRun" not in self.path


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def _forward(self):
        proxy = self.server
        request = Request(self.command, self.path, self.rfile.read(int(self.headers["Content-Length"] or 0)).decode())
        proxy.requests.append(request)
        fault = proxy.before(request)
        if isinstance(fault, tuple):
            return self._answer(fault[0], fault[1].items(), [fault[2]])
        upstream = http.client.HTTPSConnection("127.0.0.1", proxy.upstream, context=proxy.tls, timeout=60)
        self.close_connection = True
        with suppress(*GONE_AWAY):
            upstream.request(request.method, request.path, request.body or None, {**proxy.login, **self.headers})
            if "watch=1" in request.path:
                proxy.watches.append(self.connection)
            reply = upstream.getresponse()
            proxy.after(request)
            if fault != LOSE_REPLY:
                self._answer(reply.status, reply.getheaders(), iter(reply.read1, b""))
        return upstream.close()

    def _answer(self, status, headers, chunks):
        self.send_response_only(status)
        for name, value in (*headers, ("Connection", "close")):
            if name.lower() not in ("content-length", "transfer-encoding"):
                self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    do_GET = do_POST = do_PATCH = do_DELETE = _forward  # noqa: N815


class FaultProxy(ThreadingHTTPServer):
    """Set `before` to return LOSE_REPLY or a whole answer for a request, and `after` to act once it is done."""

    request_queue_size = 128

    def __init__(self, control_plane):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.tls = control_plane.port, ssl.create_default_context(cafile=control_plane.ca)
        self.kubeconfig = str(control_plane.kubeconfig(server=f"http://127.0.0.1:{self.server_port}", name="proxied"))
        self.login = {"Authorization": f"Bearer {control_plane.tokens['admin']}"}  # none is sent without TLS
        self.requests, self.watches = [], []
        self.before = self.after = lambda request: None
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def drop_watches(self):
        while self.watches:
            with suppress(OSError):
                self.watches.pop().shutdown(socket.SHUT_RDWR)

    def __exit__(self, *_):
        self.shutdown()
        self.drop_watches()
        self.server_close()
