"""Small invented stores in the formats of a-memory and server-memory."""

import json
import shutil
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

THEN = 1_700_000_000.0
FACT = {"user_id": "ann", "layer": "user", "importance": 0.5, "memory_kind": "fact", "expires_at": None}
FACT |= {"source": "user_explicit", "metadata": "{}", "visibility": "visible", "created_at": THEN, "updated_at": THEN}


def fact(key, value, **fields):
    return FACT | {"key": key, "value": value} | fields


def change(key, old, new, **fields):
    values = {"key": key, "old_value": old, "new_value": new, "old_importance": 0.5, "new_importance": 0.5}
    return {"user_id": "ann", "layer": "user", "created_at": THEN} | values | fields


def episode(summary, **fields):
    usual = {"user_id": "ann", "layer": "user", "emotional_weight": 0.0, "tags": "[]", "created_at": THEN}
    return usual | {"summary": summary} | fields


def node(node_id, content, node_type, **fields):
    usual = {"user_id": "ann", "layer": "user", "tags": "[]", "confidence": 0.5, "created_at": THEN}
    return usual | {"node_id": node_id, "content": content, "node_type": node_type} | fields


def edge(source, target, relation):
    ends = {"source_id": source, "target_id": target}
    return ends | {"relation": relation, "weight": 0.8, "created_at": THEN, "status": "active"}


def page(title, content):
    usual = {"layer": "user", "wiki_type": "work_notes", "tags": "[]", "importance": 0.5, "status": "active"}
    own = {"title": title, "content": content, "file_path": f"/old/wiki/user/work_notes/{title}.md"}
    return usual | own | {"created_at": THEN, "updated_at": THEN}


def write_database(path, tables):
    """A database whose rows are all still in its WAL, as a-memory leaves them."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch, closing(sqlite3.connect(Path(scratch, path.name))) as database:
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0; PRAGMA synchronous=OFF")
        for table, rows in tables.items():
            database.execute(f"CREATE TABLE {table} ({', '.join(rows[0])})")
            database.executemany(f"INSERT INTO {table} VALUES ({', '.join(f':{name}' for name in rows[0])})", rows)
            database.commit()
        for name in (path.name, f"{path.name}-wal"):
            shutil.copyfile(Path(scratch, name), path.with_name(name))


def entity(name, entity_type, *observations):
    return {"type": "entity", "name": name, "entityType": entity_type, "observations": list(observations)}


def relation(origin, relation_type, target):
    return {"type": "relation", "from": origin, "to": target, "relationType": relation_type}


def write_lines(path, items):
    path.write_text("\n".join(json.dumps(item, ensure_ascii=False) for item in items), encoding="utf-8")
    return path
