"""Which image archives an upgrade of k3s or RKE2 fetches for a node in an air gap."""

import pytest

from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._commands.image_archives import new_archives


def rke2(*parts, ending=".tar.zst"):
    return sorted(f"rke2-images{part}.linux-amd64{ending}" for part in parts)


@pytest.mark.parametrize(
    ("present", "minor", "runs_ingress_nginx", "expected"),
    [
        (rke2("", "-traefik"), 35, True, rke2("", "-traefik")),
        (rke2("", "-traefik"), 36, False, rke2("")),
        (rke2("-core", "-cilium", "-traefik"), 36, True, rke2("-core", "-cilium", "-ingress-nginx")),
        (rke2("", ending=".tar.gz"), 36, True, rke2("", "-ingress-nginx", ending=".tar.gz")),
        (rke2(""), 36, False, rke2("")),
        (rke2("", "-ingress-nginx"), 37, False, rke2("", "-ingress-nginx")),
        (rke2("-traefik"), 36, False, rke2("-core")),
        (rke2("-cilium"), 36, True, rke2("-cilium")),
        (rke2("", ending=".tar"), 35, True, rke2("")),
        (rke2("", ending=".tar") + rke2(""), 35, True, rke2("")),
        (["k3s-airgap-images-amd64.tar"], 36, False, ["k3s-airgap-images-amd64.tar"]),
        ([], 36, True, []),
    ],
)
def test_the_new_archives_hold_the_images_that_the_old_ones_did(present, minor, runs_ingress_nginx, expected):
    assert new_archives(present, minor, runs_ingress_nginx=runs_ingress_nginx) == expected
