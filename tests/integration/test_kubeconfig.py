"""A kubeconfig means what it means to kubectl: both are asked who they are, and must agree."""

import json
import os
import ssl
import subprocess
import threading
from base64 import b64decode, b64encode, urlsafe_b64encode
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
import yaml

from tests.lab import manifests as m
from tests.lab.client import wait_for
from tests.lab.control_plane import free_port
from tests.lab.tunnel import Tunnel
from tests.support import ENVIRONMENTS, ROOT, run_module

REVIEWS = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
REVIEW = {"apiVersion": "authentication.k8s.io/v1", "kind": "SelfSubjectReview"}
EXEC = "client.authentication.k8s.io/v1"
# One process for all the cases, on each supported set of packages.
OURS = f"""
import json, os, sys
from ansible_collections.safeupgrade.k8s.plugins.module_utils._kube import api
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
api._FIRST_CONTACT = 0
for line in sys.stdin:
    os.environ.clear()
    os.environ.update(json.loads(line))
    try:
        with api.connect({{}}) as connection:
            print(json.dumps(connection.send("POST", {REVIEWS!r}, {REVIEW!r})["status"]["userInfo"]))
    except UserError:
        print("null")
"""


class Files:
    def __init__(self, plane, directory):
        self.plane, self.directory, self._count = plane, directory, 0
        self.server = f"https://127.0.0.1:{plane.port}"

    def write(self, text, name=None, **encoding):
        self._count += 1
        path = self.directory / (name or f"file{self._count}")
        path.write_text(text, **encoding)
        path.chmod(0o700)
        return str(path)

    def config(self, user=None, name="lab", current=True, **cluster):
        cluster = {"server": self.server, "certificate-authority": str(self.plane.ca)} | {
            key.replace("_", "-"): value for key, value in cluster.items()
        }
        return {
            "current-context": name if current else "",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": user or {"token": self.plane.tokens["admin"]}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        }

    def path(self, *arguments, **options):
        return self.write(yaml.safe_dump(self.config(*arguments, **options)))

    def plugin(self, status, **fields):
        answer = json.dumps({"apiVersion": EXEC, "kind": "ExecCredential", "status": status})
        return {"apiVersion": EXEC, "interactiveMode": "Never", "command": "printf", "args": ["%s", answer], **fields}


def cases(files, tunnel):
    """By name: who the user should be, or None for an error; KUBECONFIG; and more of the environment."""
    plane, path = files.plane, files.path
    admin, limited = ({"token": plane.tokens[user]} for user in ("admin", "limited"))
    pair = plane.authority.credentials(days=1)
    certificate, key = (b64decode(text).decode() for text in pair.values())
    for name, text in (("ca.crt", plane.ca.read_text()), ("me.crt", certificate), ("me.key", key)):
        files.write(text, name)
    files.write(plane.tokens["limited"] + "\n", "token")
    answer = json.dumps({"apiVersion": EXEC, "kind": "ExecCredential", "status": {"token": "%s"}})
    files.write(f"#!/bin/sh\ncase $KUBERNETES_EXEC_INFO in *{plane.port}*) printf '{answer}' $TOKEN; esac", "plugin")
    own_plugin = {"command": "./plugin", "args": [], "env": [{"name": "TOKEN", "value": limited["token"]}]}
    issued = {"clientCertificateData": certificate, "clientKeyData": key}
    embedded = b64encode(plane.ca.read_bytes()).decode()
    behind = {"server": "https://api.lab.invalid:6443", "tls_server_name": "kubernetes"}
    proxy, closed = f"http://me:p%40ss@127.0.0.1:{tunnel.server_port}", f"http://127.0.0.1:{free_port()}"
    guest = {"as": "guest", "as-uid": "7", "as-groups": ["a", "b"], "as-user-extra": {"x/y": ["1", "2"]}}
    claims = urlsafe_b64encode(b'{"exp":9999999999}').decode().rstrip("=")
    text = yaml.safe_dump(files.config())
    return {
        "the first current context": ("limited", f"{path(limited, 'staging')}:{path(admin, 'production')}"),
        "the only current context": ("admin", f"{path(limited, 'staging', current=False)}:{path(admin)}"),
        "the first of a name": ("limited", f"{path(limited)}:{path(pair)}"),
        "absent and empty files": ("admin", f":{files.directory}/absent:{files.write('')}:{path()}"),
        "a broken second file": (None, f"{path()}:{files.write('users: [')}"),
        "an unknown current context": (None, f"{files.write('current-context: gone')}:{path()}"),
        "relative paths": (
            "admin",
            path({"client-certificate": "me.crt", "client-key": "me.key"}, certificate_authority="ca.crt"),
        ),
        "embedded certificates": ("admin", path(pair, certificate_authority=None, certificate_authority_data=embedded)),
        "an authority given twice": (None, path(certificate_authority_data=embedded)),
        "no authority": (None, path(certificate_authority=None)),
        "SSL_CERT_FILE": ("admin", path(certificate_authority=None), {"SSL_CERT_FILE": str(plane.ca)}),
        "insecure": ("admin", path(certificate_authority=None, insecure_skip_tls_verify=True)),
        "insecure with an authority": (None, path(insecure_skip_tls_verify=True)),
        "a wrong tls-server-name": (None, path(tls_server_name="other.invalid")),
        "no scheme, which means HTTP": (None, path(server=f"127.0.0.1:{plane.port}")),
        "a final slash": ("admin", path(server=f"{files.server}/")),
        "tokenFile": ("limited", path({"tokenFile": "token"})),
        "tokenFile and token": ("limited", path({"tokenFile": "token", **admin})),
        "a certificate and a token": ("admin", path({**pair, **limited})),
        "a token and a password": (None, path({**admin, "username": "u", "password": "p"})),
        "a plugin's token": ("limited", path({"exec": files.plugin(limited)})),
        "a plugin's certificate": ("admin", path({"exec": files.plugin(issued)})),
        "a plugin and a token": ("admin", path({"exec": files.plugin(limited), **admin})),
        "a plugin beside the file": (
            "limited",
            path({"exec": files.plugin({}, **own_plugin, provideClusterInfo=True)}),
        ),
        "a plugin with no cluster info": (None, path({"exec": files.plugin({}, **own_plugin)})),
        "an interactive plugin": (None, path({"exec": files.plugin(admin, interactiveMode="Always")})),
        "an unknown oidc token": (
            None,
            path({"auth-provider": {"name": "oidc", "config": {"id-token": f"e30.{claims}.e30"}}}),
        ),
        "a removed auth-provider": (None, path({"auth-provider": {"name": "azure"}})),
        "impersonation": ("guest", path({**admin, **guest})),
        "groups without a user": (None, path({**admin, "as-groups": ["a"]})),
        "proxy-url": ("admin", path(**behind, proxy_url=proxy), {"NO_PROXY": "*"}),
        "proxy-url on loopback": (None, path(proxy_url=closed)),
        "HTTPS_PROXY": ("admin", path(**behind), {"HTTPS_PROXY": proxy, "NO_PROXY": "other.invalid"}),
        "https_proxy": ("admin", path(**behind), {"https_proxy": proxy}),
        "HTTPS_PROXY on loopback": ("admin", path(), {"HTTPS_PROXY": closed}),
        "CRLF and a BOM": ("admin", files.write(text, encoding="utf-8-sig", newline="\r\n")),
        "UTF-16": ("admin", files.write(text, encoding="utf-16")),
        "JSON with tabs": ("admin", files.write(json.dumps(files.config(), indent="\t"))),
    }


def test_kubectl_agrees(lab, tmp_path):
    def ask_kubectl(environment):
        command = [lab.programs / "kubectl", "create", "--raw", REVIEWS, "--filename=-"]
        done = subprocess.run(command, input=json.dumps(REVIEW), env=environment, capture_output=True, text=True)
        return None if done.returncode else json.loads(done.stdout)["status"]["userInfo"]

    with Tunnel(lab.control_plane.port) as tunnel:
        table = cases(Files(lab.control_plane, tmp_path), tunnel)
        base = {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}
        environments = [{**base, "KUBECONFIG": paths, **dict(*more)} for _, paths, *more in table.values()]
        theirs = dict(zip(table, map(ask_kubectl, environments), strict=True))
        assert {name: user and user["username"] for name, user in theirs.items()} == {
            name: case[0] for name, case in table.items()
        }
        for programs in ENVIRONMENTS.values():
            lines = "\n".join(map(json.dumps, environments))
            ours = subprocess.check_output(
                [programs / "python", "-c", OURS], input=lines, text=True, env={"PYTHONPATH": str(ROOT / ".dev")}
            )
            assert dict(zip(table, map(json.loads, ours.splitlines()), strict=True)) == theirs
        assert tunnel.seen == {("api.lab.invalid:6443", f"Basic {b64encode(b'me:p@ss').decode()}")}


def test_an_authority_without_key_usage_is_trusted(lab, tmp_path):
    """As MicroK8s makes it. The server is a stand-in, so getting its 404 shows that TLS was accepted."""
    files, authority = Files(lab.control_plane, tmp_path), lab.control_plane.authority
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(files.write(b"".join(authority.loopback_pair()).decode()))
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        trusted = files.write(authority.certificate.decode())
        kubeconfig = files.path(server=f"https://127.0.0.1:{server.server_port}", certificate_authority=trusted)
        message = run_module("pdb_guard", node="w1", kubeconfig=kubeconfig)["msg"]
        server.shutdown()
    assert "answered 404" in message


@pytest.mark.parametrize("transport", ["client", "kubectl"])
def test_a_drain_takes_up_a_new_token_and_stays_on_its_cluster(lab, drain, tmp_path, transport):
    lab.nodes("w1", "w2")
    lab.run(m.deployment("lone"), on="w1")
    lab.kubelets.failing["lone"] = "ImagePullBackOff"
    files = Files(lab.control_plane, tmp_path)

    def kubectl(*arguments):
        command = [lab.programs / "kubectl", f"--kubeconfig={lab.kubeconfig}", *arguments]
        return subprocess.run(command, capture_output=True, text=True, env={"HOME": str(tmp_path)})

    account = f"drainer-{transport}"
    kubectl("create", "serviceaccount", account)
    kubectl(
        "create", "clusterrolebinding", account, "--clusterrole=cluster-admin", f"--serviceaccount=default:{account}"
    )
    token = kubectl("create", "token", account).stdout.strip()
    kubeconfig = files.path({"token": token})
    options = {"kubectl": str(lab.programs / "kubectl")} if transport == "kubectl" else {}
    with ThreadPoolExecutor() as pool:
        running = pool.submit(drain, kubeconfig=kubeconfig, **options)
        wait_for(lambda: len(lab.pods("lone")) == 2)
        renewed = files.config() | {"current-context": "elsewhere"}
        files.write(yaml.safe_dump(renewed), kubeconfig)
        kubectl("delete", "serviceaccount", account)
        wait_for(lambda: "logged in" in kubectl(f"--token={token}", "get", "--raw=/api").stderr, "the revocation")
        del lab.kubelets.failing["lone"]
        [stuck] = lab.pods("lone", on="w2")
        kubectl("delete", "pod", stuck["metadata"]["name"], "--wait=false")
    result = running.result()
    assert not result["failed"], result["msg"]
    assert result["cluster"] == {"context": "lab", "server": files.server}
