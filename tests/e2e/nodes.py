"""Nodes in Linux namespaces, joined by a hub namespace that has no link to the host's network."""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from tests.lab.client import wait_for
from tests.lab.control_plane import spawn
from tests.lab.programs import programs
from tests.lab.sshd import key_pair, ssh_arguments

from . import images
from .node_files import ADDRESSES, GATEWAY, PATH, POD_NETWORKS, SERVICE_NETWORK, lay_out

_NAMESPACES = ("--mount", "--uts", "--ipc", "--net", "--pid", "--cgroup")


def _run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=400, **options)
    assert done.returncode == 0, f"{command}: {done.stdout[-2000:]} {done.stderr[-2000:]}"
    return done.stdout


class Nodes:
    """Booted, with systemd, sshd and containerd, and in no cluster."""

    sign_of_boot = "run/containerd/containerd.sock"

    def __init__(self, names=("n1", "n2", "n3", "n4")):
        self.names = names

    def __enter__(self):
        assert os.geteuid() == 0, "the real nodes need root"
        assert Path("/sys/fs/cgroup/memory").is_dir(), "the real nodes need cgroup v1"
        images.build()
        self.directory = Path(tempfile.mkdtemp(prefix="real-nodes-"))
        self._processes, self._cgroups, self._inits = [], [], {}
        try:
            self._start_hub()
            key = key_pair(self.directory / "key")
            for name in self.names:
                self._boot(name, key)
            self._set_up()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.power_off()
        _run("rm", "-rf", "--one-file-system", self.directory)

    def power_off(self):
        for process in self._processes:  # the end of a node's PID 1 ends its processes, mounts and links
            process.kill()
            process.wait()
        wait_for(self._remove_cgroups, "the nodes' processes to end")

    @property
    def in_hub(self):
        return ["nsenter", f"--target={self._processes[0].pid}", "--net"]

    def on(self, name, *command, **options):
        entry = ["nsenter", f"--target={self._inits[name]}", *_NAMESPACES, "--root", "--wd"]
        confine = ["/usr/bin/python3", "-I", "/etc/confine.py"]  # what enters from here lacks PID 1's filter
        return _run(*entry, *confine, "/usr/bin/env", "-i", f"PATH={PATH}", "HOME=/root", *command, **options)

    def root(self, name):
        """The node's files, as seen from here."""
        return Path(f"/proc/{self._inits[name]}/root")

    def _lay_out(self, directory, name, key):
        return lay_out(directory, name, key)

    def _set_up(self):
        pass

    def serve_images(self, *api_servers):
        services = [sys.executable, Path(__file__).with_name("hub.py"), images.STORE / "images", GATEWAY, *api_servers]
        self.start_in_hub(*services)
        wait_for(
            lambda: _run(*self.in_hub, "ss", "--no-header", "--listening", "--tcp", "sport = 5000"), "the registry"
        )

    def start_in_hub(self, *command, **options):
        log = self.directory / f"hub-{len(self._processes)}.log"
        self._processes.append(spawn([*self.in_hub, *command], log, **options))

    def kubectl(self, *arguments, **options):
        return self.on("n1", "kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", *arguments, **options)

    def get(self, *what):
        return json.loads(self.kubectl("get", *what, "--output=json"))["items"]

    def inventory(self):
        shared = {
            "ansible_connection": "ssh",
            "ansible_user": "root",
            "ansible_pipelining": True,
            "ansible_python_interpreter": "/usr/bin/python3",
            "ansible_ssh_executable": str(programs("openssh") / "ssh"),
            "ansible_ssh_private_key_file": str(self.directory / "key"),
            "ansible_ssh_args": ssh_arguments(self.directory),
        }
        return {"all": {"hosts": {name: {"ansible_host": ADDRESSES[name], **shared} for name in self.names}}}

    def _start_hub(self):
        hub = spawn(["unshare", "--net", "sleep", "infinity"], self.directory / "hub.log")
        self._processes.append(hub)
        wait_for(lambda: os.readlink(f"/proc/{hub.pid}/ns/net") != os.readlink("/proc/self/ns/net"), "the hub")
        links = ["link set lo up", "link add hub up type bridge", f"address add {GATEWAY}/24 dev hub"]
        routes = [f"route add {SERVICE_NETWORK} via {ADDRESSES['n1']}"]
        routes += [f"route add {POD_NETWORKS[name]} via {address}" for name, address in ADDRESSES.items()]
        _run(*self.in_hub, "ip", "-batch", "-", input="\n".join((*links, *routes, "")))

    def _make_cgroups(self, name):
        """Beneath the caller's own, so that its limits bind the nodes too."""
        made = []
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, own = line.split(":", 2)
            parent = Path("/sys/fs/cgroup", controllers.removeprefix("name=") or "unified", own.lstrip("/"))
            made.append(parent / f"{self.directory.name}-{name}")
            made[-1].mkdir()
            self._cgroups.append(made[-1])
            for setting in ("cpuset.cpus", "cpuset.mems") if controllers == "cpuset" else ():
                (made[-1] / setting).write_text((parent / setting).read_text())
        return made

    def _remove_cgroups(self):
        for root in self._cgroups:
            for path, _, _ in os.walk(root, topdown=False):
                with suppress(OSError):
                    os.rmdir(path)
        return not any(root.exists() for root in self._cgroups)

    def _boot(self, name, key):
        directory = self.directory / name
        with open(self.directory / "known_hosts", "a") as known:
            known.write(f"{ADDRESSES[name]} {self._lay_out(directory, name, key)}")
        join = "".join(f"echo $$ > {cgroup}/cgroup.procs; " for cgroup in self._make_cgroups(name))
        isolate = ["unshare", *_NAMESPACES, "--fork", "--kill-child", "--propagation=private"]
        boot = ["bash", Path(__file__).with_name("boot.sh"), directory, images.STORE, name, ADDRESSES[name], GATEWAY]
        process = spawn(
            ["sh", "-ec", f'{join} exec "$@"', "sh", *isolate, *boot], directory / "boot.log", env={"PATH": PATH}
        )
        self._processes.append(process)
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        init = self._inits[name] = wait_for(children.read_text, f"{name} to start").strip()
        wiring = f"link add {name} type veth peer name eth0 netns {init}\nlink set {name} master hub up\n"
        _run(*self.in_hub, "ip", "-batch", "-", input=wiring)

        def booted():
            assert process.poll() is None, (directory / "boot.log").read_text()
            return Path(f"/proc/{init}/root", self.sign_of_boot).exists()

        wait_for(booted, f"{name} to boot")
        for status in (Path(f"/proc/{init}/status").read_text(), self.on(name, "cat", "/proc/self/status")):
            assert "Seccomp:\t2" in status, "the node could reach the host's kernel"
