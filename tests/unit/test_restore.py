"""Which backups are kept, and what restore_etcd makes of the hosts' answers."""

import calendar

import pytest

from ansible_collections.safeupgrade.k8s.plugins.module_utils._backup.control_plane import Backup, outdated
from ansible_collections.safeupgrade.k8s.plugins.module_utils._model.errors import UserError
from ansible_collections.safeupgrade.k8s.plugins.plugin_utils._commands.restore import choose, cluster_flags

MONDAY, TUESDAY = "20260105T200000Z", "20260106T200000Z"


@pytest.mark.parametrize(
    ("rolls", "deleted"),
    [("abc", ""), ("abcde", "01"), ("abbbbb", "02"), ("aaaab", "01"), ("--abcd", "2")],
    ids=["three", "five rolls", "a roll's first stays", "until the next roll", "an earlier release's stay"],
)
def test_outdated_backups(rolls, deleted):
    backups = [Backup(str(number), 1, roll.strip("-"), ()) for number, roll in enumerate(rolls)]
    assert "".join(backup.name for backup in outdated(backups)) == deleted


@pytest.mark.parametrize(("versions", "deleted"), [("aa----", "02"), ("aa--bbb", "023"), ("abbccc", "01")])
def test_the_last_backup_from_before_an_upgrade_outlasts_any_number_of_rolls(versions, deleted):
    backups = [Backup(str(number), 1, str(number), (), own.strip("-")) for number, own in enumerate(versions)]
    assert "".join(backup.name for backup in outdated(backups)) == deleted


def host(name, backups=(MONDAY,), peers=None, members=("e1", "e2")):
    return {
        "member": name and {"name": name, "peer_urls": f"https://{name}:2380"},
        "peers": peers or {},
        "has_api_server": True,
        "directory": "/backups",
        "backups": [Backup(backup, 1, "roll", members)._asdict() for backup in backups],
    }


@pytest.mark.parametrize(("wanted", "chosen"), [("", (TUESDAY, "n2")), (MONDAY, (MONDAY, "n1"))])
def test_the_newest_backup_of_any_host_is_the_default(wanted, chosen):
    restore = choose({"n1": host("e1"), "n2": host("e2", (MONDAY, TUESDAY))}, wanted, are_named=False)
    assert (restore.backup.name, restore.source) == chosen


REFUSALS = {
    "no member": ({"n1": host(None)}, "", True, "No host that answered has a member"),
    "no backup": ({"n1": host("e1", ())}, "", True, "There is no snapshot in /backups on n1"),
    "a wrong name": ({"n1": host("e1")}, "monday", True, f"there is no backup monday. There are {MONDAY}"),
    "a member of the snapshot is missing": ({"n1": host("e1")}, "", False, "has had the member e2"),
    "a peer is missing": ({"n1": host("e1", peers={"e3": False}, members=())}, "", False, "has had the member e3"),
    "a member that runs is left out": ({"n1": host("e1", peers={"e2": True})}, "", True, "also runs as e2"),
}


@pytest.mark.parametrize(("hosts", "wanted", "are_named", "message"), REFUSALS.values(), ids=REFUSALS)
def test_refusals(hosts, wanted, are_named, message):
    with pytest.raises(UserError, match=message):
        choose(hosts, wanted, are_named=are_named)


def test_named_hosts_go_on_without_a_member_that_is_gone_and_a_later_restore_gets_a_higher_revision():
    restore = choose({"n1": host("e1", peers={"e2": False}), "api": host(None, ())}, "", are_named=True)
    an_hour_later = calendar.timegm((2026, 1, 5, 21, 0, 0))
    first, second = (cluster_flags(restore, an_hour_later + seconds) for seconds in (0, 60))
    assert (first[0], restore.servers) == ("--initial-cluster=e1=https://e1:2380", ["n1", "api"])
    assert (first[2], second[2]) == ("--bump-revision=360000000", "--bump-revision=366000000")
