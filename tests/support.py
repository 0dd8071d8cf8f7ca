"""Two ways to run the collection: an operation in this process, which is quick, and Ansible itself."""

import json
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from ansible.module_utils.common.arg_spec import ArgumentSpecValidator

from ansible_collections.safeupgrade.k8s.plugins.module_utils import _operations
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.local_controller import LocalController
from ansible_collections.safeupgrade.k8s.plugins.module_utils._runtime.perform import perform

ROOT = Path(__file__).resolve().parents[1]
SHAPED = ROOT / "tests/kubespray_shaped"
ENVIRONMENTS = {"newest": Path(sys.executable).parent, "oldest": ROOT / ".venv-oldest/bin"}
KUBESPRAY_ENVIRONMENT = ROOT / ".venv-kubespray/bin"


def operation(name):
    return import_module(f"{_operations.__name__}.{name}").OPERATION


def run_module(module, /, *, check_mode=False, diff_mode=False, controller=None, **params):
    """The result, with the lines of progress under `said`."""
    checked = ArgumentSpecValidator(operation(module).options).validate(params)
    assert not checked.error_messages, checked.error_messages
    said = []
    result = perform(
        operation(module),
        checked.validated_parameters,
        check_mode,
        diff_mode,
        controller or LocalController(said.append),
    )
    return {**json.loads(json.dumps(result)), "said": said}


def codes(result, severity=None):
    return sorted(
        {
            f["code"]
            for f in result["findings"]
            if f["severity"] == severity or (not severity and f["severity"] != "info")
        }
    )


def finding(result, code):
    found = [item for item in result["findings"] if item["code"] == code]
    assert found, f"no {code} in {result}"
    return found[0]


class Run(NamedTuple):
    code: int
    output: str

    @property
    def result(self):
        """Of an ad hoc command."""
        return json.JSONDecoder().raw_decode(self.output, re.search(r"^\S+ \| [A-Z!]+ => ", self.output, re.M).end())[0]


class Ansible:
    def __init__(self, directory, programs=ENVIRONMENTS["newest"], prefix=(), **environment):
        self.directory, self.programs, self._prefix = Path(directory), programs, prefix
        inherited = {
            key: value for key, value in os.environ.items() if not re.match("ANSIBLE_|K8S_|KUBECONFIG|PYTHON", key)
        }
        self.environment = {
            **inherited,
            "PATH": f"{programs}:{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
            "ANSIBLE_COLLECTIONS_PATH": str(ROOT / ".dev"),
            "ANSIBLE_HOME": str(self.directory / ".ansible"),
            "ANSIBLE_LOCALHOST_WARNING": "false",
            "ANSIBLE_INVENTORY_UNPARSED_WARNING": "false",
            "ANSIBLE_NOCOLOR": "true",
            # A host of a test's inventory is this machine, without privileges, unless the test says otherwise.
            "ANSIBLE_TRANSPORT": "local",
            "ANSIBLE_BECOME_EXE": "false",
            "ANSIBLE_BECOME_ALLOW_SAME_USER": "true",
            "ANSIBLE_PYTHON_INTERPRETER": str(programs / "python"),
            **{key: str(value) for key, value in environment.items()},
        }

    def start(self, program, *arguments, **options):
        settings = {"cwd": self.directory, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, **options}
        command = [*self._prefix, self.programs / program, *map(str, arguments)]
        return subprocess.Popen(command, env=self.environment, stdin=subprocess.DEVNULL, text=True, **settings)

    def run(self, program, *arguments, timeout=280, **options):
        with self.start(program, *arguments, **options) as process:
            try:
                output = process.communicate(timeout=timeout)[0]
            finally:
                process.kill()
        return Run(process.returncode, output)

    def module(self, name, /, *flags, host="localhost", **params):
        return self.run(
            "ansible", host, "-m", f"safeupgrade.k8s.{name}", "-a", json.dumps(params) if params else "", *flags
        )

    def playbook(self, name, /, *flags, timeout=280, **variables):
        return self.run("ansible-playbook", name, "-e", json.dumps(variables), *flags, timeout=timeout)

    def write(self, name, content):
        """JSON is YAML, so this writes playbooks and inventories too."""
        path = self.directory / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path
