"""Which project a folder has, on real repositories."""

import os
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from mcp_server.config import load_config
from mcp_server.projects import project_for
from mcp_server.repositories import ID_FILE
from slots.store.model import GENERAL, NO_PROJECT, is_project_name
from tests.support.repositories import git, repository


@pytest.fixture
def of(tmp_path):
    def of(folder, *, writes=True, **flags):
        return project_for(load_config(flags).settings, folder, home=tmp_path / "home", writes=writes)

    return of


@pytest.fixture
def shop(tmp_path):
    return repository(tmp_path / "work" / "shop")


def test_subfolders_worktrees_submodules_and_links_are_the_repository(of, shop, tmp_path, monkeypatch):
    (shop / "src" / "deep").mkdir(parents=True)
    git(shop, "submodule", "add", repository(tmp_path / "library"), "vendor")
    git(shop, "commit", "-m", "Add")
    git(shop, "worktree", "add", tmp_path / "feature")
    git(tmp_path / "feature", "submodule", "update", "--init")
    (tmp_path / "link").symlink_to(shop / "src")
    monkeypatch.setenv("PATH", "")  # no git program is needed
    inside = (tmp_path / "feature", shop / "src/deep", shop / "vendor", tmp_path / "feature/vendor", tmp_path / "link")
    assert {of(folder) for folder in inside} == {of(shop)}
    assert (of(shop).name, of(shop).path) == ("shop", str(shop))
    assert of(tmp_path / "library").id != of(shop).id


def test_the_id_is_no_change_to_the_repository(of, shop):
    of(shop)
    assert (shop / ".git" / ID_FILE).is_file()
    assert git(shop, "status", "--porcelain", "--ignored") == ""


def test_the_worktrees_of_a_bare_repository_are_one_project(of, shop, tmp_path):
    git(tmp_path, "clone", "--bare", shop, "site.git")
    for name in ("one", "two"):
        git(tmp_path / "site.git", "worktree", "add", tmp_path / name)
    assert of(tmp_path / "one") == of(tmp_path / "two")
    assert of(tmp_path / "one").name == "site"


def test_a_moved_repository_is_the_same_and_one_at_its_old_path_is_not(of, shop, tmp_path):
    before = of(shop)
    moved = shop.rename(tmp_path / "renamed")
    assert of(repository(shop)).id != before.id
    assert (of(moved).id, of(moved).path) == (before.id, str(moved))


def test_a_repository_that_moved_to_another_file_system_is_the_same(of, shop, tmp_path):
    before = of(shop).id
    kept = shop / ".git" / ID_FILE
    kept.write_text(kept.read_text().replace('"device": ', '"device": 1'))
    shutil.copytree(shop, tmp_path / "elsewhere")
    assert of(tmp_path / "elsewhere", writes=False).id != before
    shutil.rmtree(shop)
    assert of(tmp_path / "elsewhere").id == before


def test_a_repository_made_anew_is_another(of, shop):
    ids = set()
    for _ in range(3):
        ids.add(of(shop).id)
        shutil.rmtree(shop / ".git")
        repository(shop)
    assert len(ids) == 3


@pytest.mark.parametrize("option", ["-r", "-a"])
@pytest.mark.parametrize("original_moves", [False, True])
def test_a_copy_is_another_project_whichever_is_used_first(of, shop, tmp_path, option, original_moves):
    before = of(shop).id
    subprocess.run(["cp", option, shop, tmp_path / "copy"], check=True)
    if original_moves:
        shop = shop.rename(tmp_path / "moved")
    copied = of(tmp_path / "copy", writes=False).id
    assert of(tmp_path / "copy").id == copied != before
    assert of(shop).id == before


def test_namesakes_clones_of_a_template_nested_repositories_and_plain_folders_are_apart(of, shop, tmp_path):
    of(shop)
    for name in ("one", "two"):
        git(tmp_path, "clone", shop, name)
    plain = [tmp_path / "a" / "notes", tmp_path / "b" / "notes"]
    for folder in plain:
        folder.mkdir(parents=True)
    others = [repository(tmp_path / "other" / "shop"), repository(shop / "inner"), tmp_path / "one", tmp_path / "two"]
    assert len({of(folder).id for folder in (shop, *others, *plain)}) == 7
    assert list(plain[0].iterdir()) == []


def test_a_home_folder_that_is_a_repository_joins_nothing(of, tmp_path):
    home = repository(tmp_path / "home")
    for name in ("a", "b"):
        (home / name).mkdir()
    assert of(home) == of(Path("/")) == GENERAL
    assert len({of(folder).id for folder in (home, home / "a", home / "b")}) == 3
    assert not (home / ".git" / ID_FILE).exists()


def test_processes_that_race_or_may_not_write_agree(of, shop):
    reading = {of(shop, writes=False), of(shop, read_only=True)}
    assert not (shop / ".git" / ID_FILE).exists()
    settings = load_config({}).settings
    with ThreadPoolExecutor(8) as pool:
        racing = set(pool.map(lambda _: project_for(settings, shop), range(8)))
    assert racing == reading == {of(shop)}


def test_an_id_that_cannot_be_written_is_the_same_at_each_call(of, shop):
    (shop / ".git" / ID_FILE).mkdir()  # unlike a mode, this stops root too
    first = of(shop)
    git(shop, "commit", "--allow-empty", "-m", "More")
    git(shop, "config", "core.abbrev", "9")
    assert of(shop) == first
    (shop / ".git" / ID_FILE).rmdir()
    assert of(shop) == first


@pytest.mark.parametrize(
    "content", [b"", b"\xff\xfe{", b"[]", b'{"id": "general", "path": "/"}', b"[" * 100_000], ids=len
)
def test_a_damaged_id_counts_as_none(of, shop, content):
    before = of(shop)
    (shop / ".git" / ID_FILE).write_bytes(content)
    assert of(shop) == before


def test_any_folder_has_a_name_that_can_be_stored(of, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / ".git").write_text("gitdir: /nowhere")
    for name in ("gone/deeper", "loop", "broken", " ", "a\nb", os.fsdecode(b"caf\xe9"), "x" * 300):
        project = of(tmp_path / name)
        assert is_project_name(project.name) and project.path.encode()


def test_the_setting_beats_the_folder(of, shop):
    assert of(shop, project="none") == NO_PROJECT
    assert of(shop, project="books").name == "books"
    assert not (shop / ".git" / ID_FILE).exists()


@pytest.mark.parametrize(
    ("url", "stored"),
    [
        ("https://ann:hunter2@Example.com/acme/shop.git", "example.com/acme/shop"),
        ("https://ann:hun/ter@2@example.com:8443/acme/shop/", "example.com/acme/shop"),
        ("https://example.com/acme/shop?token=hunter2", "example.com/acme/shop"),
        ("https://example.com/acme/shop?token=a@hunter2/x", ""),
        ("git@example.com:acme/shop.git", "example.com/acme/shop"),
        ("ssh://git@example.com:22/acme/shop.git", "example.com/acme/shop"),
        ("file:///srv/shop.git", "/srv/shop"),
        ("/srv/my shop #1/.git", "/srv/my shop #1"),
        ("ext::sshpass -p hunter2 ssh host %S shop", ""),
    ],
)
def test_a_remote_is_kept_without_credentials(of, shop, url, stored):
    git(shop, "remote", "add", "first", "https://example.com/fork")
    git(shop, "remote", "add", "origin", url)
    assert of(shop).remote == stored


def test_a_template_that_is_unpacked_where_a_deleted_copy_was_is_another_project(of, shop, tmp_path):
    archive = shutil.make_archive(tmp_path / "template", "tar", shop)
    ids = set()
    for _ in range(4):  # the file system gives the same inodes out again, and the archive the same times
        shutil.unpack_archive(archive, tmp_path / "client")
        ids.add(of(tmp_path / "client").id)
        shutil.rmtree(tmp_path / "client")
        time.sleep(0.01)  # the clock of files ticks every few milliseconds
    assert len(ids) == 4
