"""Short ways to run rolling_upgrade, and to write the task files that go wrong in it."""

import json

from tests.support import ROOT

UPGRADE_NODE = str(ROOT / "tests/lab/upgrade_node.yml")
NOTE = {"ansible.builtin.shell": "echo {{ inventory_hostname }} >> {{ log }}", "delegate_to": "localhost"}
# What a task file does to wait until the test has seen it, and lets it go on.
HOLD = {
    "ansible.builtin.shell": "touch {{ log }}.{{ inventory_hostname }}; "
    "timeout 120 sh -c 'while test -e {{ log }}.{{ inventory_hostname }}; do sleep 0.1; done'",
    "delegate_to": "localhost",
}


def only_on(host, task):
    return {**task, "when": f"inventory_hostname == {host!r}"}


class Rolls:
    def __init__(self, ansible, hosts):
        self.ansible = ansible
        self.inventory = {"all": {"hosts": {name: {} for name in hosts}}}
        self.log = ansible.directory / "log"
        self.variables = {"safeupgrade_apply": True, "post_upgrade_stable_for": 0, "log": str(self.log)}

    def work(self, *tasks):
        self.variables["safeupgrade_tasks"] = str(self.ansible.write("work.yml", list(tasks)))

    def unreachable(self):
        """A host's variables. Its ssh fails as it does when the machine is off, and dials nothing."""
        ssh = self.ansible.write("dead-ssh", "#!/bin/sh\necho No route to host >&2\nexit 255\n")
        ssh.chmod(0o755)
        return {"ansible_connection": "ssh", "ansible_ssh_executable": str(ssh)}

    def _arguments(self, playbook, flags, variables):
        inventory = self.ansible.write("hosts.yml", self.inventory)
        return "ansible-playbook", playbook, "-i", inventory, "-e", json.dumps(self.variables | variables), *flags

    def run(self, *flags, playbook="safeupgrade.k8s.rolling_upgrade", **variables):
        return self.ansible.run(*self._arguments(playbook, flags, variables))

    def start(self, *flags, **variables):
        with open(self.ansible.directory / "output", "w") as output:
            arguments = self._arguments("safeupgrade.k8s.rolling_upgrade", flags, variables)
            return self.ansible.start(*arguments, stdout=output, start_new_session=True)

    @property
    def output(self):
        """Of the run that was started."""
        return (self.ansible.directory / "output").read_text()

    def holding(self, host):
        return self.ansible.directory / f"log.{host}"

    @property
    def worked(self):
        return self.log.read_text().split() if self.log.exists() else []
