"""The metrics gate and the silences, against the real Prometheus and Alertmanager."""

import json
import os
import shutil
import signal

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.endpoint import Endpoint, NoAnswerError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._monitoring.prometheus import (
    Prometheus,
    prometheus_options,
)
from tests.lab import manifests as m
from tests.lab.certificates import Authority
from tests.lab.client import wait_for
from tests.lab.kubelet_endpoint import SERVICE_ADDRESS
from tests.lab.monitoring import Monitoring
from tests.rolls import HOLD, NOTE, UPGRADE_NODE, Rolls, only_on
from tests.support import ROOT

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="the programs come from Debian's packages")
PASSWORD, PASSWORD_HASH = "opensesame", "$2b$04$g2i6brPIARWIxbLkRjTwjuQcelU80BRYJrA5r1WOht.EfEENVntyK"


@pytest.fixture
def monitoring(tmp_path):
    (tmp_path / "monitoring").mkdir()
    with Monitoring(tmp_path / "monitoring") as monitoring:
        yield monitoring


def test_the_production_example_pauses_resumes_and_stops_at_an_alert(lab, ansible, monitoring):
    lab.nodes(m.control_plane_node("cp"), "w1", "w2")
    lab.run(m.deployment("web"), on="w1")
    lab.run(m.stateful_set("db", lab={"start": 1}), m.pod("debug"), on="w2")
    shutil.copytree(ROOT / "examples/production", ansible.directory, dirs_exist_ok=True)
    rolls = Rolls(ansible, ("cp", "w1", "w2"), "kubespray_upgrade")
    rolls.work({"ansible.builtin.include_tasks": UPGRADE_NODE}, NOTE, only_on("w2", HOLD))
    # The backup must not follow the controller's own kubeconfig.
    ansible.environment |= {"KUBECONFIG": os.devnull, "KUBECACHEDIR": str(lab.directory / "cache")}
    ansible.environment["PATH"] += f":{lab.programs}"
    own = {f"{name}_url": monitoring.url(name) for name in ("prometheus", "alertmanager")}
    own |= {"chat_url": monitoring.url("receiver"), "kube_version": "1.34.3", "safeupgrade_kubeconfig": lab.kubeconfig}
    own |= {"safeupgrade_health_timeout": "3s", "safeupgrade_allow": [{"finding": "unmanaged_pod", "name": "debug"}]}
    own |= {"pre_upgrade_backup_dir": "pods", "safeupgrade_stop_after": "9m"}
    flags = ("-e", "@settings.yml", "-e", json.dumps(own))

    paused = rolls.run(*flags)  # the canary's soak would outlast the window
    assert (paused.code, rolls.worked) == (0, ["cp", "w1"]), paused.output
    assert "PAUSED. 2 of 3 nodes done.\n  Nothing starts after" in paused.output
    assert "name: web" in next(ansible.directory.glob("workloads-*.yaml")).read_text()

    with rolls.start(*flags, "-e", "safeupgrade_canary_soak=0") as process:
        wait_for(lambda: rolls.holding("w2").exists() or process.poll() is not None, "the work on w2", timeout=120)
        silenced = [silence["matchers"][0] for silence in monitoring.silences() if "w2" in silence["comment"]]
        monitoring.metrics["shop_up"] = 0
        wait_for(lambda: "ShopDown" in monitoring.firing(), "the alert")
        rolls.holding("w2").unlink(missing_ok=True)
        assert process.wait(90) == 2, rolls.output
    assert sorted(matcher["name"] for matcher in silenced) == ["instance", "node"], rolls.output
    assert (rolls.worked, lab.cordoned()) == (["cp", "w1", "w2"], [])
    assert [silence for silence in monitoring.silences() if "w2" in silence["comment"]] == []
    assert [post["event"] for post in monitoring.posts] == ["started", "paused", "started", "stopped"]
    assert "The alert ShopDown is firing" in monitoring.posts[-1]["text"]

    runs = json.loads((ansible.directory / "upgrade.json").read_text())["runs"]
    assert [run["outcome"] for run in runs] == ["paused", "stopped"]
    [w2] = runs[1]["nodes"]
    assert [w2[when]["kubelet"] for when in ("versions_before", "versions_after")] == ["v1.33.4", "v1.34.3"]
    assert w2["left_at"] <= w2["returned_at"]
    assert [item["rule"]["name"] for item in w2["rules_used"]] == ["debug"]
    [db] = [item for item in w2["workloads"] if item["seconds_down"]]
    assert (db["workload"], db["forecast_outage"]) == ("StatefulSet default/db", "brief")
    assert (ansible.directory / "upgrade.html").read_text().count('class="lane"') == 3


def behind_a_service(lab, monitoring, name):
    service = m.make("Service", name, spec={"ports": [{"port": 80}], "clusterIP": "None"})
    endpoints = {
        "subsets": [
            {
                "addresses": [
                    {"ip": SERVICE_ADDRESS, "targetRef": {"kind": "Pod", "name": "monitor", "namespace": "default"}}
                ],
                "ports": [{"port": monitoring.ports[name]}],
            }
        ]
    }
    lab.create(service)
    lab.api.request("POST", "/api/v1/namespaces/default/endpoints", {"metadata": {"name": name}, **endpoints})
    return f"default/{name}:80"


def test_through_the_api_server_a_restart_is_waited_for_and_a_killed_runs_silence_ends(lab, ansible, monitoring):
    lab.nodes("w1", "w2", "spare")
    lab.run(m.pod("monitor", "spare"))
    lab.api.patch("Pod", "monitor/status", {"status": {"podIP": SERVICE_ADDRESS, "podIPs": [{"ip": SERVICE_ADDRESS}]}})
    rolls = Rolls(ansible, ("w1", "w2"))
    rolls.work(NOTE, HOLD)
    prometheus = {
        "service": behind_a_service(lab, monitoring, "prometheus"),
        "checks": [{"query": "shop_up", "min": 1}],
    }
    alertmanager = {"service": behind_a_service(lab, monitoring, "alertmanager"), "duration": "8s", "linger": "0"}
    with rolls.start(safeupgrade_prometheus=prometheus, safeupgrade_alertmanager=alertmanager) as process:
        try:
            wait_for(lambda: rolls.holding("w1").exists() or process.poll() is not None, "the work on w1")
            assert len(monitoring.silences()) == 2, rolls.output
            monitoring.stop("prometheus")
            rolls.holding("w1").unlink()
            wait_for(lambda: "Prometheus at default/prometheus:80 does not answer" in rolls.output, "the roll to wait")
            assert (rolls.worked, monitoring.silences()) == (["w1"], [])
            monitoring.start("prometheus")
            wait_for(rolls.holding("w2").exists, "the work on w2")
            assert len(monitoring.silences()) == 2
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
            rolls.holding("w2").unlink(missing_ok=True)
    wait_for(lambda: not monitoring.silences(), "the silences to run out")


def prometheus_at(**given):
    options = prometheus_options(given)
    return Prometheus(Endpoint("Prometheus", options, None), options, ())


def test_what_is_no_pass(monitoring):
    def problems(query):
        return prometheus_at(
            url=monitoring.url("prometheus"), checks=[{"query": query, "max": 0.5}], alerts="severity"
        ).problems([])

    assert problems("shop_error_ratio") == problems("0.2") == []
    assert problems("shop_up") == ["The check 'shop_up' is at 1, above its max of 0.5."]
    assert "has no data" in problems("misspelt")[0]
    assert "has no data" in problems("shop_error_ratio / shop_error_ratio")[0]
    with pytest.raises(UserError, match="parse error"):
        problems("sum(")
    monitoring.stop("prometheus")
    assert "does not answer" in problems("shop_error_ratio")[0]


def test_tls_and_credentials(monitoring):
    authority, directory = Authority(), monitoring.directory
    for name, content in zip(("ca", "cert", "key"), (authority.certificate, *authority.loopback_pair()), strict=True):
        (directory / f"{name}.pem").write_bytes(content)
    web = {
        "tls_server_config": {"cert_file": "cert.pem", "key_file": "key.pem"},
        "basic_auth_users": {"me": PASSWORD_HASH},
    }
    (directory / "web.yml").write_text(json.dumps(web))
    monitoring.stop("prometheus")
    monitoring.start("prometheus", f"--web.config.file={directory}/web.yml")
    url = monitoring.url("prometheus").replace("http", "https")
    trusted = {"url": url, "ca_cert": str(directory / "ca.pem")}
    wait_for(lambda: prometheus_at(**trusted, username="me", password=PASSWORD, alerts="severity").problems([]) == [])
    for given, cause in (({"url": url}, "is not trusted"), ({**trusted, "token": "SECRET"}, "answered 401")):
        with pytest.raises(UserError, match=cause) as caught:
            prometheus_at(**given, alerts="severity").baseline()
        assert not isinstance(caught.value, NoAnswerError)
        assert "SECRET" not in str(caught.value)


def test_a_token_is_sent(monitoring):
    """Prometheus checks no token itself, so this looks at what a proxy in front of it would get."""
    options = prometheus_options({"url": monitoring.url("receiver"), "token": "SECRET\n"})
    Endpoint("Prometheus", options, None).request("POST", "/", {})
    assert monitoring.authorization == "Bearer SECRET"
