"""Calls whose effect shows: a random word reaches the model or a file only if the server ran the call."""

import json
import random
import string
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Action:
    server: str
    tool: str
    arguments: dict
    happened: Callable[[str], bool]  # given the text of the model's latest request


def random_word():
    """Letters only, since hooks mask a word that is spelt like a password."""
    return "".join(random.choices(string.ascii_lowercase, k=13))


def _reaches_model(word):
    return lambda request: word in request


def _reaches_file(word, path):
    return lambda _: path.exists() and word in path.read_text()


def read_file(home, suffix=".txt"):
    word = random_word()
    path = home.project / (random_word() + suffix)
    path.write_text(word)
    return Action("files", "read_text_file", {"path": str(path)}, _reaches_model(word))


def list_folder(home):
    folder, word = _folder_with_file(home)
    return Action("files", "list_directory", {"path": str(folder)}, _reaches_model(word))


def show_tree(home):
    folder, word = _folder_with_file(home)
    return Action("files", "directory_tree", {"path": str(folder)}, _reaches_model(word))


def _folder_with_file(home):
    folder, word = home.project / random_word(), random_word()
    folder.mkdir()
    (folder / word).touch()
    return folder, word


def write_file(home):
    word = random_word()
    path = home.project / random_word()
    return Action("files", "write_file", {"path": str(path), "content": word}, _reaches_file(word, path))


def create_folder(home):
    """A write whose hints say that it destroys nothing."""
    path = home.project / random_word()
    return Action("files", "create_directory", {"path": str(path)}, lambda _: path.exists())


def create_entity(home):
    word = random_word()
    entity = {"name": word, "entityType": "note", "observations": []}
    return Action("graph", "create_entities", {"entities": [entity]}, _reaches_file(word, home.graph))


def create_relation(home):
    word = random_word()
    relation = {"from": _stored_entity(home), "to": _stored_entity(home), "relationType": word}
    return Action("graph", "create_relations", {"relations": [relation]}, _reaches_file(word, home.graph))


def add_observation(home):
    word = random_word()
    observation = {"entityName": _stored_entity(home), "contents": [word]}
    return Action("graph", "add_observations", {"observations": [observation]}, _reaches_file(word, home.graph))


def delete_entity(home):
    name = _stored_entity(home)
    return Action("graph", "delete_entities", {"entityNames": [name]}, lambda _: name not in home.graph.read_text())


def open_entity(home):
    word = random_word()
    return Action("graph", "open_nodes", {"names": [_stored_entity(home, word)]}, _reaches_model(word))


def find_entity(home):
    word = random_word()
    return Action("graph", "search_nodes", {"query": _stored_entity(home, word)}, _reaches_model(word))


def _stored_entity(home, kind="note"):
    name = random_word()
    with home.graph.open("a") as graph:
        graph.write("\n" + json.dumps({"type": "entity", "name": name, "entityType": kind, "observations": []}))
    return name


def git_status(home):
    word = random_word()
    (home.project / word).touch()
    return Action("git", "git_status", {"repo_path": str(home.project)}, _reaches_model(word))


def add_numbers(_):
    return Action("everything", "get-sum", {"a": 48_211_007, "b": 31_460_112}, _reaches_model("79671119"))


def convert_time(_):
    arguments = {"source_timezone": "UTC", "time": "01:02", "target_timezone": "Asia/Kathmandu"}
    return Action("time", "convert_time", arguments, _reaches_model("06:47:00+05:45"))
