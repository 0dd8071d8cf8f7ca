"""Real etcd members on loopback, with TLS and an environment file each, as kubespray's host service has them."""

from .certificates import Authority
from .control_plane import free_port, spawn


class EtcdCluster:
    def __init__(self, programs, directory, names, *, separates_http=False, days=365, quota=0):
        """With `separates_http`, the client port serves only gRPC, as that of k3s and RKE2 does."""
        self._http_urls = {name: f"https://127.0.0.1:{free_port()}" for name in names if separates_http}
        self._programs, self._directory = programs, directory
        self._urls = {name: (f"https://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}") for name in names}
        self._processes, self._quota = {}, quota
        authority = Authority()
        for name, content in zip(
            ("ca", "cert", "key"), (authority.certificate, *authority.loopback_pair(days)), strict=True
        ):
            (directory / f"{name}.pem").write_bytes(content)
        for name, (client_url, _) in self._urls.items():
            settings = {"ENDPOINTS": self._http_urls.get(name, client_url), "CACERT": directory / "ca.pem"}
            settings |= {"CERT": directory / "cert.pem", "KEY": directory / "key.pem"}
            self.env_file(name).write_text("".join(f"ETCDCTL_{key}={value}\n" for key, value in settings.items()))

    def client_url(self, name):
        return self._urls[name][0]

    def peer_url(self, name):
        return self._urls[name][1]

    def env_file(self, name):
        return self._directory / f"{name}.env"

    def __enter__(self):
        for name in self._urls:
            self.start(name)
        return self

    def __exit__(self, *_):
        for name in list(self._processes):
            self.stop(name)

    def start(self, name):
        directory, (client_url, peer_url) = self._directory, self._urls[name]
        flags = {
            "name": f"etcd-{name}",
            "data-dir": directory / name,
            "listen-client-urls": client_url,
            "advertise-client-urls": client_url,
            "listen-peer-urls": peer_url,
            "initial-advertise-peer-urls": peer_url,
            "initial-cluster": ",".join(f"etcd-{other}={urls[1]}" for other, urls in self._urls.items()),
            "cert-file": directory / "cert.pem",
            "key-file": directory / "key.pem",
            "trusted-ca-file": directory / "ca.pem",
            "client-cert-auth": "true",
            "quota-backend-bytes": self._quota,
            "unsafe-no-fsync": "true",
        }
        flags |= {"listen-client-http-urls": self._http_urls[name]} if self._http_urls else {}
        command = [self._programs / "etcd", *(f"--{flag}={value}" for flag, value in flags.items())]
        self._processes[name] = spawn(command, directory / f"{name}.log", env={})

    def stop(self, name):
        process = self._processes.pop(name)
        process.kill()
        process.wait()
