"""Runs a stubbed release against the lab as its operator would, but as a user without privileges."""

import json
import os
import re
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.lab.control_plane import SERVICE_NETWORK
from tests.support import Ansible

from .release import KEPT_ROLES

GROUPS = {"kube_control_plane": ["cp"], "etcd": ["cp"], "kube_node": ["w1", "w2"]}
_NOBODY = 65534
_AS_NOBODY = ("setpriv", "--no-new-privs", f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups")
_HARMLESS_TASK = re.compile(
    rf".* : STUB$|(\S*/)?({'|'.join(KEPT_ROLES)}|safeupgrade\.k8s\.\w+) : "
    r"|Check .*|Gather .*facts.*|Add (nodes|kube-\w+ nodes|[\w-]+ nodes) to .*|Match needed groups.*"
    r"|Assert that nodes.*|Confirm Execution|Fail if .*|Require kubespray's inventory"
    r"|Join them|Read kubespray's defaults.*|Gather information about .*"
    r"|Say which hosts are prepared|.*upgrade/find_downloads : |Load kubespray's role download|Keep the certificates .*"
    r"|Leave out idle hosts"
    r"|.*upgrade/keep_previous : |Leave the other members .*|Ask the member .*|Restart a member that .*"
)


class Stubs(ThreadingHTTPServer):
    """What the stubbed roles call. It notes each node's state as the work on it starts, and upgrades its kubelet."""

    def __init__(self, lab):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.lab, self.calls, self.effects = lab, [], {}  # by role and node, what else happens
        self.roles = set()
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def called(self, role, node, version=""):
        self.roles.add(role)
        self.effects.get((role, node), lambda: None)()
        if role not in ("kubernetes/node", "container-engine", "upgrade/system-upgrade", "reset"):
            return
        is_drained = node in self.lab.cordoned() and not self.lab.pods(on=node)
        self.calls.append((role, node, is_drained))
        if role == "kubernetes/node":
            patch = {"status": {"nodeInfo": {"kubeletVersion": f"v{version.lstrip('v')}"}}}
            self.lab.kubectl("patch", "node", node, "--subresource=status", f"--patch={json.dumps(patch)}")

    def was_drained(self, role):
        return {node: drained for called, node, drained in self.calls if called == role}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.called(**dict(parse_qsl(urlsplit(self.path).query)))
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"done")

    def log_message(self, *_):
        pass


class Operator:
    def __init__(self, lab, release, home, stubs):
        self.release, self.home, self.directory = release, home, release.tree
        self.ansible = Ansible(home, release.programs, prefix=_AS_NOBODY if os.geteuid() == 0 else ())
        self.ansible.environment = {
            "PATH": f"{release.programs}:/usr/bin:/bin",
            "HOME": str(home),
            "LC_ALL": "C.UTF-8",
            "PYTHONPYCACHEPREFIX": str(release.directory / "bytecode"),
            "ANSIBLE_BECOME_EXE": "/bin/false",
            "ANSIBLE_REMOTE_TMP": str(home / "remote"),
            "ANSIBLE_CACHE_PLUGIN_CONNECTION": str(home / "facts"),
            "ANSIBLE_NOCOLOR": "true",
        }
        self.ansible.write("admin.conf", lab.control_plane.portable_kubeconfig())
        shutil.copytree(release.tree / "inventory/sample/group_vars", home / "inventory/group_vars")
        settings = {
            "ansible_connection": "local",
            "ansible_become": False,
            "ansible_python_interpreter": str(release.programs / "python"),
            "bin_dir": str(release.programs),
            "kube_config_dir": str(home),
            "kube_service_addresses": SERVICE_NETWORK,
            "kube_version": "v" * release.has_old_names + release.target,
            "lab_url": f"http://127.0.0.1:{stubs.server_port}/",
            "local_release_dir": str(home),
            "post_upgrade_stable_for": "0",
            "safeupgrade_canary_soak": "0",
            "safeupgrade_datastore_snapshot": False,  # These hosts have no etcd.
            "safeupgrade_node_backup_dir": f"{home}/backups/{{{{ inventory_hostname }}}}",
        }
        for group in ("all", "k8s_cluster"):
            self.ansible.write(f"inventory/group_vars/{group}/zz.yml", settings)
        (release.directory / "bytecode").mkdir(exist_ok=True)
        if os.geteuid() == 0:
            for path in (home, release.directory / "bytecode", *home.rglob("*")):
                os.chown(path, _NOBODY, _NOBODY)

    def inventory(self, groups):
        nodes = [name for name in groups if name != "etcd"]
        content = {name: {"hosts": dict.fromkeys(hosts)} for name, hosts in groups.items()}
        self.ansible.write("inventory/hosts.yml", content | {"k8s_cluster": {"children": dict.fromkeys(nodes)}})

    def use_overlay(self):
        """As the manual says: overlay_check fails, and prints the line to add."""
        run = self.ansible.module("overlay_check", kubespray_dir=str(self.release.tree))
        exported = re.search(r'export ANSIBLE_ROLES_PATH=([^\s"]+)', run.output)
        self.ansible.environment["ANSIBLE_ROLES_PATH"] = exported[1]

    def run(self, playbook, *flags, **variables):
        command = ("ansible-playbook", "-i", self.home / "inventory/hosts.yml", "-b", playbook)
        command += (*flags, "-e", json.dumps(variables))
        listed = self.ansible.run(*command, "--list-tasks", cwd=self.directory)
        assert listed.code == 0, listed.output
        tasks = re.findall(r"^ {6}(\S.*)\tTAGS", listed.output, re.M)
        assert tasks
        assert [task for task in tasks if not _HARMLESS_TASK.match(task)] == []
        return self.ansible.run(*command, cwd=self.directory, timeout=900)
