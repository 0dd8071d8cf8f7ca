"""A load balancer for the API servers, and an image registry. hub.py IMAGES OWN_ADDRESS SERVER..."""

import hashlib
import json
import socket
import socketserver
import ssl
import sys
import tarfile
import threading
import time
from contextlib import suppress
from http.client import HTTPException, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

IMAGES, ADDRESS, *SERVERS = sys.argv[1:]
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
UNVERIFIED = ssl.create_default_context()
UNVERIFIED.check_hostname, UNVERIFIED.verify_mode = False, ssl.CERT_NONE
is_ready = dict.fromkeys(SERVERS, False)


def pump(source, sink):
    with suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)


def check_health(server):
    """As kubeadm's guide has a load balancer do: an API server takes connections before it can answer."""
    while True:
        connection = HTTPSConnection(server, 6443, timeout=1, context=UNVERIFIED)
        try:
            connection.request("GET", "/readyz")
            is_ready[server] = connection.getresponse().status == 200
        except (OSError, HTTPException):
            is_ready[server] = False
        connection.close()
        time.sleep(0.5)


class Balancer(socketserver.BaseRequestHandler):
    def handle(self):
        for server in sorted(SERVERS, key=is_ready.get, reverse=True):
            with socket.socket() as upstream:
                if upstream.connect_ex((server, 6443)) == 0:
                    threading.Thread(target=pump, args=(upstream, self.request), daemon=True).start()
                    pump(self.request, upstream)
                    return


def published():
    """Each path's content."""
    paths = {}

    def described(content, media):
        digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
        paths[digest] = content
        return {"mediaType": media, "digest": digest, "size": len(content)}

    for path in Path(IMAGES).iterdir():
        with tarfile.open(path) as archive:
            parts = {name: archive.extractfile(name).read() for name in archive.getnames()}
        config = described(parts["config.json"], "application/vnd.oci.image.config.v1+json")
        layer = described(parts["layer.tar"], "application/vnd.oci.image.layer.v1.tar")
        manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": [layer]}).encode()
        described(manifest, MANIFEST)
        for tag in json.loads(parts["manifest.json"])[0]["RepoTags"]:
            paths[f"/v2/{tag.partition('/')[2].replace(':', '/manifests/')}"] = manifest
    return paths


class Registry(BaseHTTPRequestHandler):
    contents = published()

    def do_GET(self):
        path = self.path.partition("?")[0]
        content = self.contents.get(path) or self.contents.get(path.rpartition("/")[2])
        if content is None:
            self.send_error(404)
            return
        self.send_response(200)
        self.send_header("Content-Type", MANIFEST)
        self.send_header("Content-Length", len(content))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def do_HEAD(self):
        self.do_GET()


for server in SERVERS:
    threading.Thread(target=check_health, args=(server,), daemon=True).start()
socketserver.TCPServer.request_queue_size = 256
threading.Thread(target=socketserver.ThreadingTCPServer((ADDRESS, 6443), Balancer).serve_forever).start()
ThreadingHTTPServer((ADDRESS, 5000), Registry).serve_forever()
