"""What Ansible costs for each host: in a roll with one pod on each and no work to do, and in a plan."""

import json
import os
import resource
import statistics
import tempfile

from tests.lab import manifests as m
from tests.lab.cluster import Lab
from tests.lab.proxy import FaultProxy
from tests.support import Ansible

from .peers import collections, peer_ansible
from .synthetic import objects


def _cpu_of_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _roll(collection, hosts, width):
    names = [f"w{number:03}" for number in range(hosts)]
    with Lab(renewal=10) as lab, FaultProxy(lab.control_plane) as proxy, tempfile.TemporaryDirectory() as directory:
        lab.nodes(*names)
        lab.run(*(m.deployment(f"app-{number}", 2, cpu="100m") for number in range(hosts // 2)))
        ansible = peer_ansible(directory, lab, collection)
        variables = {
            "safeupgrade_kubeconfig": proxy.kubeconfig,
            "safeupgrade_apply": True,
            "safeupgrade_canary_soak": 0,
            "safeupgrade_max_parallel": width,
            "safeupgrade_tasks": str(ansible.write("work.yml", [{"name": "Work", "ansible.builtin.command": "true"}])),
        }
        inventory, before = ansible.write("hosts", "\n".join(names)), _cpu_of_children()
        run = ansible.playbook("safeupgrade.k8s.rolling_upgrade", "-i", inventory, timeout=1800, **variables)
        assert run.code == 0, run.output
        writes = sum(request.is_write and "/nodes/" in request.path for request in proxy.requests)
        totals = (_cpu_of_children() - before, len(run.output.splitlines()), len(proxy.requests), writes)
    return "{:.2f} CPU seconds, {:.0f} lines, {:.0f} requests, {:.1f} node writes".format(*(n / hosts for n in totals))


def measure(_runs):
    print("For each node, with 40 hosts, four at a time")
    for title, collection in collections().items():
        print(f"  {title}: {_roll(collection, 40, 4)}", flush=True)


def measure_growth(_runs):
    print("For each node, in this checkout")
    for hosts, width in ((30, 4), (300, 4), (300, 60)):
        print(f"  {hosts} hosts, {width} at a time: {_roll(collections()['this checkout'], hosts, width)}", flush=True)


def _plan(ansible, inventory, **variables):
    flags, before = ("-i", ansible.write("hosts.yml", inventory)) if inventory else (), _cpu_of_children()
    run = ansible.playbook("safeupgrade.k8s.plan", *flags, timeout=900, **variables)
    assert "1000 nodes in" in run.output, run.output
    return _cpu_of_children() - before


def measure_inventory(runs):
    print("The CPU time of the playbook plan, for a snapshot of 1,000 nodes")
    items = list(objects(1000))
    names = [item["metadata"]["name"] for item in items if item["kind"] == "Node"]
    groups = {"kube_control_plane": names[:3], "etcd": names[:3], "kube_node": names[3:]}
    inventories = {"no inventory": {}, "1,000 hosts": {"all": names}}
    if os.environ.get("KUBESPRAY_DIR"):
        inventories["the same in kubespray's groups, with its checkout"] = groups
    with tempfile.TemporaryDirectory() as directory:
        ansible, medians = Ansible(directory), []
        snapshot = ansible.write("cluster.json", json.dumps({"apiVersion": "v1", "items": items, "kind": "List"}))
        variables = {"safeupgrade_snapshot": str(snapshot), "kube_version": "1.34.3"}
        variables["kubespray_dir"] = os.environ.get("KUBESPRAY_DIR", "")
        for title, members in inventories.items():
            inventory = {group: {"hosts": dict.fromkeys(hosts)} for group, hosts in members.items()}
            medians.append(statistics.median(_plan(ansible, inventory, **variables) for _ in range(runs)))
            print(f"  {title}: {medians[-1]:.1f} s, {medians[-1] / medians[0]:.2f} times", flush=True)
