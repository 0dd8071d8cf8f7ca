"""A real etcd, API server, controller manager and scheduler on loopback."""

import ctypes
import json
import secrets
import signal
import socket
import subprocess
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from itertools import batched
from urllib.error import URLError
from urllib.request import ProxyHandler, build_opener

from .certificates import Authority, key_text, new_key
from .client import GONE_AWAY, Client, StatusError, wait_for
from .kubelet_endpoint import egress_configuration

# On loopback, so that no call to a webhook or an APIService could leave the machine, even without the egress tunnel.
SERVICE_NETWORK = "127.233.0.0/18"
USERS = {"admin": "system:masters", "limited": "safeupgrade"}
_GO_SETTINGS = {"GOGC": "400", "GOMEMLIMIT": "6GiB"}  # memory for speed: the tests share two cores
_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl
# The kernel ends a child when the thread that started it ends, so one long-lived thread starts them all.
_starter = ThreadPoolExecutor(1)


def spawn(command, log, **options):
    """A process that cannot outlive this one, even if this one is killed."""

    def start():
        with open(log, "ab") as output:
            return subprocess.Popen(
                [str(word) for word in command],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
                **options,
            )

    return _starter.submit(start).result()


def free_port():
    """Below the range that the kernel hands out, so that no connection takes it while its server restarts."""
    while True:
        with socket.socket() as probe, suppress(OSError):
            probe.bind(("127.0.0.1", 12000 + secrets.randbelow(20000)))
            return probe.getsockname()[1]


class ControlPlane:
    def __init__(self, programs, directory):
        self.programs, self.directory = programs, directory
        self.port, self._etcd = free_port(), f"http://127.0.0.1:{free_port()}"
        self.tokens = {user: secrets.token_hex(16) for user in USERS}
        self.ca = directory / "apiserver.crt"
        self.authority = Authority()
        self.client = None
        self._processes = {}

    def kubeconfig(self, user="admin", server=None, name=None, **credentials):
        path = self.directory / f"{name or user}.conf"
        cluster = {"server": server or f"https://127.0.0.1:{self.port}", "certificate-authority": str(self.ca)}
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "lab",
            "clusters": [{"name": "lab", "cluster": cluster}],
            "users": [{"name": user, "user": credentials or {"token": self.tokens[user]}}],
            "contexts": [{"name": "lab", "context": {"cluster": "lab", "user": user}}],
        }
        path.write_text(json.dumps(config))
        return path

    def portable_kubeconfig(self):
        """The administrator's, as text that names no file."""
        config = json.loads(self.kubeconfig(name="portable").read_text())
        cluster = config["clusters"][0]["cluster"]
        del cluster["certificate-authority"]
        cluster["certificate-authority-data"] = b64encode(self.ca.read_bytes()).decode()
        return json.dumps(config)

    def start_etcd(self):
        (self.directory / "accounts.key").write_bytes(key_text(new_key()))
        (self.directory / "clients.crt").write_bytes(self.authority.certificate)
        (self.directory / "tokens.csv").write_text("".join(f"{self.tokens[u]},{u},{u},{g}\n" for u, g in USERS.items()))
        self._run(
            "etcd",
            f"--data-dir={self.directory}/etcd",
            f"--listen-client-urls={self._etcd}",
            f"--advertise-client-urls={self._etcd}",
            f"--listen-peer-urls=http://127.0.0.1:{free_port()}",
            "--unsafe-no-fsync",
        )
        (self.directory / "egress.json").write_text(json.dumps(egress_configuration(self.directory / "egress")))

    def store(self, objects):
        """Writes straight into etcd, before the API server starts: a hundred times as fast as through it."""

        def put(item):
            meta, resource = item["metadata"], "minions" if item["kind"] == "Node" else f"{item['kind'].lower()}s"
            key = "/".join(filter(None, ("/registry", resource, meta.get("namespace"), meta["name"])))
            value = json.dumps({**item, "metadata": {**meta, "resourceVersion": ""}})
            return {
                "request_put": {"key": b64encode(key.encode()).decode(), "value": b64encode(value.encode()).decode()}
            }

        def send(operations):
            with (
                suppress(URLError),
                build_opener(ProxyHandler({})).open(
                    f"{self._etcd}/v3/kv/txn", json.dumps({"success": operations}).encode(), 60
                ),
            ):
                return True
            return False

        for batch in batched(map(put, objects), 128, strict=False):
            wait_for(partial(send, batch), "etcd")

    def start(self):
        self.start_etcd()
        self.start_api_server()
        shared = (f"--kubeconfig={self.kubeconfig()}", "--leader-elect=false", "--secure-port=0")
        # The default limits of 20 and 50 requests a second would bound every benchmark.
        shared += ("--kube-api-qps=1000", "--kube-api-burst=1000")
        self._run("kube-scheduler", *shared)
        self._run("kube-controller-manager", *shared, "--node-monitor-period=500ms", "--controllers=*,-attachdetach")
        wait_for(lambda: self.client.get("ServiceAccount", "default"), "the controller manager")

    def start_api_server(self):
        self._run(
            "kube-apiserver",
            f"--etcd-servers={self._etcd}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--cert-dir={self.directory}",
            f"--token-auth-file={self.directory}/tokens.csv",
            f"--client-ca-file={self.directory}/clients.crt",
            "--authorization-mode=RBAC",
            f"--service-account-key-file={self.directory}/accounts.key",
            f"--service-account-signing-key-file={self.directory}/accounts.key",
            "--service-account-issuer=https://lab.invalid",
            f"--service-cluster-ip-range={SERVICE_NETWORK}",
            "--endpoint-reconciler-type=none",
            f"--egress-selector-config-file={self.directory}/egress.json",
            "--allow-privileged",
        )
        wait_for(self._is_ready, "the API server", timeout=300)

    def stop_api_server(self):
        self._end("kube-apiserver")

    def stop(self):
        for name in list(self._processes):
            self._end(name)

    def _is_ready(self):
        for name, process in self._processes.items():
            if process.poll() is not None:
                raise RuntimeError(f"{name} exited:\n{(self.directory / f'{name}.log').read_text()[-2000:]}")
        with suppress(StatusError, *GONE_AWAY):
            self.client = self.client or Client(self.port, self.ca, self.tokens["admin"])
            return self.client.request("GET", "/readyz") == "ok"
        return False

    def _run(self, name, *flags):
        self._processes[name] = spawn([self.programs / name, *flags], self.directory / f"{name}.log", env=_GO_SETTINGS)

    def _end(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()
