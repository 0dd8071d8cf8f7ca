"""Starts the real ansible-playbook for a scenario, and answers its tasks and its notifications on loopback."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.lab.cluster import Lab
from tests.lab.control_plane import spawn

from .scenario import LONG_TIMEOUT, SECRET, SHORT_TIMEOUT, Scenario
from .timeline import RunStarted

ROOT = Path(__file__).resolve().parents[2]
SHAPED = ROOT / "tests/kubespray_shaped"
WORK = Path(__file__).with_name("work.yml")
_PROGRAMS = Path(sys.executable).parent
_PLAYBOOKS = {
    "rolling_upgrade": "safeupgrade.k8s.rolling_upgrade",
    "kubespray_upgrade": "safeupgrade.k8s.kubespray_upgrade",
    "overlay": SHAPED / "playbooks/upgrade_cluster.yml",
    "own play": ROOT / "tests/own_play.yml",
}


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_) -> None:
        pass

    def do_GET(self) -> None:
        _, run, step, host = self.path.split("/")
        self._answer(self.server.on_task(int(run), step, host))

    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.on_notification(int(self.path.split("/")[1]), body)
        self._answer("ok")

    def _answer(self, text: str) -> None:
        with suppress(OSError):  # the run may have been killed
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())


class Server(ThreadingHTTPServer):
    def __init__(self, on_task: Callable[[int, str, str], str], on_notification: Callable[[int, dict], None]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.on_task, self.on_notification = on_task, on_notification
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()

    def stop(self) -> None:
        self.shutdown()
        self.server_close()


def _family(pid: int) -> list[int]:
    """Stops a process and all its descendants, and returns them. Ansible's workers have sessions of their own."""
    children = []
    with suppress(OSError):
        os.kill(pid, signal.SIGSTOP)
        for path in Path(f"/proc/{pid}/task").glob("*/children"):
            children += map(int, path.read_text().split())
    return [pid, *(descendant for child in children for descendant in _family(child))]


@dataclass
class Playbook:
    """One process of ansible-playbook."""

    process: subprocess.Popen
    log: Path

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    @property
    def is_alive(self) -> bool:
        return self.process.poll() is None

    def send(self, name: str) -> None:
        if not self.is_alive:
            return
        if name == "SIGKILL":
            for pid in _family(self.process.pid):
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        elif name == "SIGINT":  # a terminal sends it to the whole group
            os.killpg(self.process.pid, signal.SIGINT)
        else:
            self.process.send_signal(signal.Signals[name])

    def ends_within(self, seconds: float) -> bool:
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(seconds)
        return not self.is_alive


class Playbooks:
    def __init__(self, lab: Lab, scenario: Scenario, directory: Path, checkout: Path, url: str) -> None:
        self._scenario, self._directory, self._url = scenario, directory, url
        self._started: list[Playbook] = []
        self._environment = {
            "PATH": f"{_PROGRAMS}:{os.environ['PATH']}",
            "HOME": str(directory),
            "LC_ALL": "C.UTF-8",
            "PYTHONUNBUFFERED": "1",
            "KUBECONFIG": lab.kubeconfig,
            "CHAOS_SECRET": SECRET,
            "ANSIBLE_COLLECTIONS_PATH": str(checkout / ".dev"),
            "ANSIBLE_NOCOLOR": "true",
            # Every host is this machine, without privileges.
            "ANSIBLE_TRANSPORT": "local",
            "ANSIBLE_BECOME_EXE": "false",
            "ANSIBLE_BECOME_ALLOW_SAME_USER": "true",
            "ANSIBLE_PYTHON_INTERPRETER": sys.executable,
        }
        if scenario.driver == "overlay":
            self._environment["ANSIBLE_ROLES_PATH"] = f"{checkout}/playbooks/kubespray/roles:{SHAPED}/roles"
        self._connection = {"safeupgrade_kubeconfig": lab.kubeconfig}
        self.record = directory / "record.json"

    def start_roll(self, run: RunStarted, hosts: list[str]) -> Playbook:
        inventory = self._inventory(hosts)
        variables = self._settings(run)
        if run.mistake == "misspelt task":
            misspelt = self._write("misspelt.yml", [{"ansible.builtin.comand": "true"}])
            is_the_work = self._scenario.driver == "rolling_upgrade"
            variables["safeupgrade_tasks" if is_the_work else "safeupgrade_after_node"] = misspelt
        elif run.mistake == "unreachable host":
            inventory["all"]["hosts"][hosts[-1]] = self._unreachable()
            variables["safeupgrade_check_hosts"] = True
        return self._start(f"run-{run.run}", _PLAYBOOKS[self._scenario.driver], inventory, variables)

    def start_command(self, name: str, hosts: list[str]) -> Playbook:
        log = f"{name}-{len(self._started)}"
        return self._start(log, f"safeupgrade.k8s.{name}", self._inventory(hosts), self._connection)

    def kill_all(self) -> None:
        for playbook in self._started:
            playbook.send("SIGKILL")
            playbook.process.wait()

    def _start(self, name: str, playbook: str | Path, inventory: dict, variables: dict) -> Playbook:
        command = [_PROGRAMS / "ansible-playbook", playbook, "-i", self._write(f"{name}.hosts.yml", inventory)]
        command += ["-e", "@" + self._write(f"{name}.variables.yml", variables)]
        log = self._directory / f"{name}.log"
        self._started.append(Playbook(spawn(command, log, env=self._environment, cwd=self._directory), log))
        return self._started[-1]

    def _write(self, name: str, content: dict | list) -> str:
        path = self._directory / name
        path.write_text(json.dumps(content))
        return str(path)

    def _unreachable(self) -> dict:
        """Returns the variables of a host whose ssh fails as it does when the machine is off, and dials nothing."""
        ssh = self._directory / "dead-ssh"
        ssh.write_text("#!/bin/sh\necho No route to host >&2\nexit 255\n")
        ssh.chmod(0o755)
        return {"ansible_connection": "ssh", "ansible_ssh_executable": str(ssh)}

    def _inventory(self, hosts: list[str]) -> dict:
        scenario, groups = self._scenario, {"all": hosts}
        if scenario.driver in ("kubespray_upgrade", "overlay"):
            workers = [name for name in hosts if name in scenario.workers]
            groups |= {"kube_control_plane": scenario.servers, "etcd": scenario.servers, "kube_node": workers}
        return {group: {"hosts": dict.fromkeys(members)} for group, members in groups.items()}

    def _settings(self, run: RunStarted) -> dict:
        scenario = self._scenario
        timeout = f"{SHORT_TIMEOUT if run.has_short_timeouts else LONG_TIMEOUT}s"
        variables = {
            **self._connection,
            **self._driver_settings(),
            **{f"safeupgrade_{hook}": [self._hook(hook)] for hook in scenario.hooks},
            "chaos_url": f"{self._url}/{run.run}",
            "safeupgrade_operator": f"operator-{run.run}",
            "safeupgrade_change": f"run-{run.run}",
            "safeupgrade_check_hosts": False,
            "safeupgrade_canary_soak": scenario.canary_soak,
            "safeupgrade_wave_soak": scenario.wave_soak,
            "safeupgrade_traffic_delay": "0.5",
            "safeupgrade_health_timeout": timeout,
            "pre_upgrade_timeout": timeout,
            "post_upgrade_stable_for": 0,
        }
        if run.max_waves:
            variables["safeupgrade_max_waves"] = run.max_waves
        if scenario.has_record:
            variables |= {"safeupgrade_record": str(self.record), "safeupgrade_record_formats": ["html", "md"]}
        if scenario.has_webhook:
            variables["safeupgrade_notify"] = [{"url": f"{self._url}/{run.run}"}]
        return variables

    def _driver_settings(self) -> dict:
        scenario = self._scenario
        plan = {"safeupgrade_max_parallel": scenario.width}
        if pools := dict.fromkeys(node.pool for node in scenario.nodes if node.pool):
            plan["safeupgrade_pools"] = [{"name": pool, "selector": f"pool={pool}"} for pool in pools]
        kubespray = {"kubespray_dir": str(SHAPED), "lab_work": str(WORK)}
        return {
            "rolling_upgrade": {**plan, "safeupgrade_tasks": str(WORK), "safeupgrade_apply": True},
            "kubespray_upgrade": {**plan, **kubespray},
            "overlay": {**kubespray, "serial": [1, scenario.width]},
            "own play": {"lab_work": str(WORK), "serial": [*[1] * len(scenario.servers), 1, scenario.width]},
        }[scenario.driver]

    def _hook(self, hook: str) -> str:
        url = f"chaos_url ~ '/{hook}/' ~ inventory_hostname"
        call = f"lookup('ansible.builtin.url', {url}, use_proxy=false, timeout=900)"
        fact = "safeupgrade_skip_node" if hook == "before_drain" else "chaos_answer"
        task = {"name": f"Report {hook}", "ansible.builtin.set_fact": {fact: f"{{{{ {call} == 'skip' }}}}"}}
        return self._write(f"{hook}.yml", [task])
