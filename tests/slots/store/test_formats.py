"""Files that released versions wrote must stay readable. Never rewrite a sample: add a folder for a new format.

Each folder of tests/formats holds a store after `write_every_type` and one `memory_api_key create`, with the backup
and export that the tools then made of it.
"""

import shutil
from pathlib import Path

import pytest

from slots.store import schema
from slots.store.checks import examine
from slots.store.model import Type
from tests.support.stores import found, memory, store_of

SAMPLES = Path(__file__).parents[2] / "formats"
pytestmark = pytest.mark.parametrize("version", range(1, int(schema.CURRENT) + 1))


def place(version, name, folder):
    folder.mkdir(parents=True)
    shutil.copyfile(SAMPLES / str(version) / name, folder / name)


def assert_whole(ariel):
    assert found(ariel, "orders") == ["We keep orders in PostgreSQL"]
    assert found(ariel, "walrus") == ["A pinned walrus"]
    for query in ("deploying", "CAFE", "東京"):
        assert found(ariel, query) == ["Deployed the café service to 東京"]
    assert found(ariel, "briefly", layer="agent") == ["Answer briefly"]
    assert "concept/Runbook" in str(ariel("wiki_search", query="gateway"))
    assert "concept/Rollback" in str(ariel("wiki_query", path="concept/Runbook"))
    assert "MySQL" in str(ariel("memory_fact_blame", key="database"))
    ariel("memory_branch", action="merge", name="trial")
    assert found(ariel, "queue") == ["Try a queue"]
    ariel("memory_history", action="snapshot_restore", name="monday")
    assert found(ariel, "queue") == []
    with store_of(ariel) as store:
        assert len({record["type"] for record in memory(store, "default")["records"]} & set(Type)) >= 20
        assert [check for check in examine(store) if not check.ok] == []


def test_a_store_opens(start, tmp_path, version):
    place(version, "ariel.db", tmp_path / "data")
    ariel = start(expose="all")
    assert_whole(ariel)
    assert [key["user_id"] for key in ariel("memory_api_key")["keys"]] == ["default"]


def test_a_backup_restores(ariel, version):
    place(version, "backup.db", ariel.data_dir / "backups")
    ariel("memory_backup", action="restore", backup_name="backup.db")
    assert_whole(ariel)


def test_an_export_imports(ariel, version):
    place(version, "export.json", ariel.data_dir / "exports")
    ariel("memory_data", action="import", file_path="export.json")
    assert_whole(ariel)
