"""Whole rolls: kubespray's own roles (if KUBESPRAY_DIR names a checkout), ours, and our waves."""

import operator
import os
import tempfile
import time
from collections import Counter
from pathlib import Path

from tests.lab import manifests as m
from tests.lab.cluster import Lab
from tests.lab.observer import is_ready

from .peers import peer_ansible

WORKERS = [f"w{number:02}" for number in range(1, 11)]
IN_ZONES = [f"{zone}{number}" for zone in "abc" for number in range(1, 5)]
WORK = [{"name": "Work", "ansible.builtin.command": "sleep 3"}]


def _scene(lab):
    lab.reset()
    lab.nodes(m.control_plane_node("cp"), *WORKERS)
    sizes = [1] * 10 + [2] * 5 + [3] * 15
    objects = [m.deployment(f"app-{number}", size, cpu="100m", lab={"start": 2}) for number, size in enumerate(sizes)]
    lab.run(*objects, *(m.budget(f"app-{number}", maxUnavailable=1) for number, size in enumerate(sizes) if size == 3))
    return sum(sizes)


def _scene_in_zones(lab):
    """Half of the workloads with three pods ask for a soft spread over zones."""
    lab.reset()
    lab.nodes(m.control_plane_node("cp"), *(m.node(name, labels={m.ZONE: name[0]}) for name in IN_ZONES))
    sizes = [1] * 12 + [2] * 6 + [3] * 16
    for number, size in enumerate(sizes):
        is_stateful = number >= len(sizes) - 2
        # A PDB counts a pod as evicted for two minutes if its namesake is back before the controller has looked.
        app, options = f"app-{number}", {"cpu": "250m", "lab": {"start": 2, "stop": 4 * is_stateful}}
        if size == 3 and number % 2:
            options["topologySpreadConstraints"] = m.spread(app, m.ZONE, whenUnsatisfiable="ScheduleAnyway")
        make = m.stateful_set if is_stateful else m.deployment
        lab.create(make(app, size, **options), *[m.budget(app, maxUnavailable=1)] * (size == 3))
    lab.settle()
    return sum(sizes)


def _spreads(lab):
    """For each application and each of zones and nodes: in how many it is, and minus the most pods in one."""
    homes = {}
    for pod in filter(is_ready, lab.pods()):
        homes.setdefault(pod["metadata"]["labels"]["app"], []).append(pod["spec"]["nodeName"])
    counts = {app: (Counter(name[0] for name in nodes), Counter(nodes)) for app, nodes in homes.items()}
    return {app: [n for one in both for n in (len(one), -max(one.values()))] for app, both in counts.items()}


def _contenders(lab, ansible):
    def play(name, before, after):
        roles = [{"ansible.builtin.import_role": {"name": role}} for role in (before, after)]
        tasks = [roles[0], *WORK, roles[1]]
        return ansible.write(name, [{"hosts": "kube_node", "serial": "20%", "gather_facts": False, "tasks": tasks}])

    ours = {"safeupgrade_kubeconfig": lab.kubeconfig, "safeupgrade_canary_soak": 0}  # which kubespray lacks
    if "KUBESPRAY_DIR" in os.environ:
        stock = Path(os.environ["KUBESPRAY_DIR"]).resolve() / "roles/upgrade"
        variables = {
            "kubectl": f"{lab.programs}/kubectl --kubeconfig {lab.kubeconfig}",
            "kube_network_plugin": "calico",
        }
        yield (
            "kubespray's roles",
            play("stock.yml", f"{stock}/pre-upgrade", f"{stock}/post-upgrade"),
            variables,
        )
    yield "our roles", play("ours.yml", "safeupgrade.k8s.pre_upgrade", "safeupgrade.k8s.post_upgrade"), ours
    roll = {
        "safeupgrade_hosts": "kube_node",
        "safeupgrade_apply": True,
        "safeupgrade_tasks": str(ansible.write("work.yml", WORK)),
    }
    yield "rolling_upgrade", "safeupgrade.k8s.rolling_upgrade", ours | roll
    by_default = {"safeupgrade_kubeconfig": lab.kubeconfig}
    yield "the same, with its soak", "safeupgrade.k8s.rolling_upgrade", by_default | roll


def _compare(runs, workers, scene, names=None):
    with Lab(renewal=10) as lab, tempfile.TemporaryDirectory() as directory:
        ansible = peer_ansible(directory, lab)
        local = {"ansible_connection": "local", "ansible_python_interpreter": "{{ ansible_playbook_python }}"}
        groups = {"kube_control_plane": {"hosts": {"cp": local}}, "kube_node": {"hosts": dict.fromkeys(workers, local)}}
        for name, playbook, variables in _contenders(lab, ansible):
            for _ in range(runs if names is None or name in names else 0):
                pods, before, observer, started = scene(lab), _spreads(lab), lab.observe(), time.monotonic()
                run = ansible.playbook(playbook, "-i", ansible.write("hosts.yml", groups), timeout=900, **variables)
                took = time.monotonic() - started
                assert run.code == 0, run.output
                lab.settle()
                after, on_nodes = _spreads(lab), Counter(pod["spec"]["nodeName"] for pod in lab.pods())
                narrowed = sum(any(map(operator.lt, after[app], before[app])) for app in before)
                print(
                    f"  {name:24} {took:4.0f} s, {list(observer.lowest.values()).count(0)} of {len(before)} down, "
                    f"{narrowed} less spread, {observer.moves / pods:.2f} moves a pod, "
                    f"the fullest worker at {max(on_nodes.values()) * len(workers) / pods:.2f} times the mean",
                    flush=True,
                )


def measure(runs):
    print("10 workers, 20% at a time, 30 Deployments Ready in 2 s, 3 s of work a node")
    _compare(runs, WORKERS, _scene)


def measure_spread(runs):
    print("12 workers in three zones, 20% at a time, 34 workloads Ready in 2 s, 3 s of work a node")
    _compare(runs, IN_ZONES, _scene_in_zones, ("kubespray's roles", "rolling_upgrade"))
