"""Where the API server's connections to nodes, pods and Services end, so that none of them leaves this machine.

It answers as the simulated kubelets, and refuses everything else.
"""

import json
import socket
import socketserver
import ssl
import threading
from contextlib import suppress

from .tunnel import join

SERVICE_ADDRESS = "198.51.100.1"  # an endpoint with this address is a server of the test's own, on loopback
NODE_NETWORK = "192.0.2."  # reserved for documentation, and never dialled


def egress_configuration(socket_path):
    tunnel = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(socket_path)}}}
    return {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": tunnel}],
    }


def _target(connection):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (data := connection.recv(4096)):
        head += data
    return head.split()[1].decode()


class KubeletEndpoint(socketserver.ThreadingUnixStreamServer):
    daemon_threads = True

    def __init__(self, directory, answer):
        """`answer(address, path)` gives what a kubelet would say, or None where there is none."""
        super().__init__(str(directory / "egress"), None)
        self._answer = answer
        self.refused = []  # the addresses that the API server asked for in vain
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(directory / "apiserver.crt", directory / "apiserver.key")
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def finish_request(self, request, _):
        with suppress(OSError, IndexError):
            address, _, port = _target(request).rpartition(":")
            if address == SERVICE_ADDRESS:
                with socket.create_connection(("127.0.0.1", int(port))) as upstream:
                    request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                    join(request, upstream)
                return
            if self._answer(address, "/healthz") is None:
                self.refused.append(address)
                request.sendall(b"HTTP/1.1 502 Bad Gateway\r\n\r\n")
                return
            request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            with self._tls.wrap_socket(request, server_side=True) as secure:
                answer = self._answer(address, _target(secure))
                body = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
                secure.sendall(
                    b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)
                )

    def stop(self):
        self.shutdown()
        self.server_close()
