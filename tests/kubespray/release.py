"""A release of kubespray, exported from git, with a stub in place of every role that would change a system."""

import json
import re
import shutil
import subprocess

from tests.lab import programs
from tests.support import ROOT

# These only set variables, check the inventory, or talk to the API server.
KEPT_ROLES = (
    "kubespray_defaults",
    "kubespray-defaults",
    "dynamic_groups",
    "validate_inventory",
    "network_facts",
    "upgrade/pre-upgrade",
    "upgrade/post-upgrade",
    "remove-node/post-remove",
)
_ROLE_FOLDERS = ("tasks", "handlers", "meta")
_CALL = (
    "{{ lookup('ansible.builtin.url', lab_url ~ '?' ~ {'role': 'ROLE', 'node': inventory_hostname,"
    " 'version': kube_version | default('')} | urlencode, use_proxy=false) }}"
)


def _call(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def export(repository, ref, tree):
    tree.mkdir()
    _call("tar", "-x", "-C", tree, input=_call("git", "-C", repository, "archive", ref))


def tag_before(repository, tag):
    """The newest patch of the release before."""
    pattern = f"v2.{int(tag.split('.')[1]) - 1}.*"
    return _call("git", "-C", repository, "tag", "--list", "--sort=version:refname", pattern, text=True).split()[-1]


class Release:
    def __init__(self, repository, ref, directory):
        self.directory = directory
        self.tree, self.programs = directory / "kubespray", directory / "python/bin"
        self.original = directory / "original"  # with no stubs, and only to be read
        for tree in (self.tree, self.original):
            export(repository, ref, tree)
        self.tag = "v" + re.search(r"^version: (.*)", (self.tree / "galaxy.yml").read_text(), re.M)[1]
        self._stub_roles()
        # Not from the cache, which the user who runs the playbooks cannot read.
        programs.install_into(self.programs.parent, "python=3.11")
        self._install("--requirement", self.tree / "requirements.txt")
        self.own_ansible = self.ansible_version()
        self._install(ROOT)
        shutil.copy(programs.kubernetes() / "kubectl", self.programs)

    def ansible_version(self):
        code = "from ansible.release import __version__; print(__version__)"
        return _call(self.programs / "python", "-I", "-c", code, text=True).strip()

    @property
    def has_old_names(self):
        """Up to v2.27, the defaults role has a hyphen in its name, and versions start with v."""
        return not (self.tree / "roles/kubespray_defaults").exists()

    @property
    def target(self):
        """The newest Kubernetes that both this release and the lab know."""
        checksums = next(self.tree.glob("roles/kubespray[_-]defaults/*/main/checksums.yml")).read_text()
        kubelets = re.search(r"^kubelet_checksums:\n(?: .*\n)+", checksums, re.M)[0]
        return [version for version in programs.RELEASES.values() if f"{version}:" in kubelets][-1]

    def _install(self, *what):
        uv = ROOT / ".venv-bootstrap/bin/uv"
        _call(uv, "pip", "install", "--quiet", "--link-mode=copy", "--python", self.programs / "python", *what)

    def _stub_roles(self):
        roles = self.tree / "roles"
        found = {folder.parent for name in _ROLE_FOLDERS for folder in roles.rglob(name) if folder.is_dir()}
        for role in found:
            name = str(role.relative_to(roles))
            if name in KEPT_ROLES:
                continue
            for folder in _ROLE_FOLDERS:
                shutil.rmtree(role / folder, ignore_errors=True)
            _write(role / "tasks/main.yml", _stub(name))
        checks = "kubernetes/preinstall/0040-verify-settings"
        _write(roles / "kubernetes/preinstall/tasks/0040-verify-settings.yml", _stub(checks))
        _write(roles / "kubernetes/preinstall/tasks/0020-set_facts.yml", [])
        if not self.has_old_names:  # its play has no other source for the defaults
            _write(roles / "bootstrap_os/meta/main.yml", {"dependencies": ["kubespray_defaults"]})


def _stub(name):
    return [{"name": "STUB", "ansible.builtin.debug": {"msg": _CALL.replace("ROLE", name)}}]


def _write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
