"""The record's file."""

import json

import pytest


def keep(world, path, **variables):
    return world.run("rolling_upgrade", safeupgrade_record=str(path), safeupgrade_record_formats="html,md", **variables)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_record_is_added_to_however_it_was_saved_and_its_text_stays_text(world, tmp_path, encoding):
    path = tmp_path / "record.json"
    world.tasks["work"] = lambda *_: {"failed": True, "msg": ""}
    keep(world, path, safeupgrade_change="<script>[x](y)")
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    world.tasks.clear()
    keep(world, path)
    assert [run["nodes"][0]["outcome"] for run in json.loads(path.read_text())["runs"]] == ["failed", "done"]
    assert "&lt;script&gt;" in path.with_suffix(".html").read_text()
    assert r"\<script\>\[x\]" in path.with_suffix(".md").read_text()


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ('{"mine": 1}', ""),
        ("[1]", ""),
        ('{"format": 2, "runs": []}', ""),
        ('{"format": 1, "ru', ""),
        ('{"format": 1, "runs": [{"id": "1", "nodes": [{}]}]}', ": it lacks '"),
        ('{"format": 1, "runs": [{"id": "1", "nodes": [{"node": null}]}]}', ": it lacks '"),
    ],
)
def test_another_file_is_not_overwritten(world, tmp_path, text, detail):
    (tmp_path / "record.json").write_text(text)
    run = keep(world, tmp_path / "record.json")
    assert (run.exit_code, world.worked, (tmp_path / "record.json").read_text()) == (2, [], text)
    assert f"record.json is not a record that this version can add to{detail}" in run.text
