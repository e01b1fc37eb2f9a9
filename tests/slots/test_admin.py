"""Backups, exports and the replica have their own tests, in `store`."""

from pathlib import Path

from slots.store.keys import Keys, hash_of
from tests.support.stores import episodes, found, rows, store_of, values


def test_a_key_is_shown_once_and_revoked_by_id_or_by_itself(ariel):
    made = [ariel("memory_api_key", action="create", user_id=user, label="laptop") for user in ("ann", "bob", "cy")]
    listed = ariel("memory_api_key")["keys"]
    assert [(key["user_id"], key["label"]) for key in listed] == [(key["user_id"], "laptop") for key in made]
    assert not any(key["api_key"] in str(listed) for key in made)
    assert ariel("memory_api_key", action="revoke", api_key=made[0]["id"])["revoked"] is True
    ariel("memory_api_key", action="revoke", api_key=made[1]["api_key"])
    with store_of(ariel) as store:
        assert [key.owner for key in Keys(store).live([hash_of(key["api_key"]) for key in made]).values()] == ["cy"]
    assert "`api_key`" in ariel.error("memory_api_key", action="revoke")


def test_cleanup_removes_only_what_is_spent_and_only_once(ariel):
    ariel("memory_remember", key="live", value="Stays")
    ariel("memory_remember", key="brief", value="Expires", ttl_minutes=1)
    ariel("memory_remember", key="old", value="Long in the bin")
    ariel("forget", key="old", scope="exact")
    for summary in ("Twice", "Twice", "Daily"):
        ariel("memory_episode_save", summary=summary)
    for key in ("rejected", "waiting"):
        ariel("memory_proposals", action="propose", kind="core_write", payload={"key": key, "value": key})
    rejected = min(proposal["id"] for proposal in ariel("memory_proposals", action="list")["proposals"])
    ariel("memory_proposals", action="decide", proposal_id=rejected, approve=False)
    newest = [ariel("memory_backup", action="now")["name"] for _ in range(2)][-1]
    ariel.clock.advance(days=31)
    ariel("memory_episode_save", summary="Daily")
    ariel("memory_remember", key="recent", value="Just binned")
    undo = ariel("forget", key="recent", scope="exact")["archived_ids"]

    removed = ariel("memory_cleanup")
    kinds = ("expired_facts", "duplicate_episodes", "bin_entries", "settled_proposals", "backup_cleanup")
    assert removed == dict.fromkeys(kinds, 1)
    assert ariel("memory_cleanup") == dict.fromkeys(kinds, 0)
    ariel("forget", scope="undo", archived_ids=undo)
    assert values(ariel) == {"live": "Stays", "recent": "Just binned"}
    assert episodes(ariel) == ["Daily", "Daily", "Twice"]
    assert ariel("memory_proposals", action="list")["count"] == 1
    assert [file["name"] for file in ariel("memory_backup", action="list")["backups"]] == [newest]
    with store_of(ariel) as store:
        assert not any(text in str(rows(store)) for text in ("Expires", "Long in the bin"))


def test_cleanup_reaches_other_users_only_when_asked(ariel):
    for user in ("ann", "bob", "cy"):
        ariel("memory_remember", key="brief", value="Expires", ttl_minutes=1, user_id=user)
    ariel.clock.advance(minutes=2)
    assert ariel("memory_cleanup", user_id="ann")["expired_facts"] == 1
    assert ariel("memory_cleanup", all_users=True)["expired_facts"] == 2


def test_a_duplicate_hands_its_links_to_the_episode_that_stays(ariel):
    first, second = (ariel("memory_episode_save", summary="How to deploy")["episode_id"] for _ in range(2))
    ariel("memory_skill_promote", episode_ids=[second])
    assert ariel("memory_cleanup", retention_days=0)["duplicate_episodes"] == 1
    assert not any(ariel("memory_cleanup", retention_days=0).values())
    with store_of(ariel) as store:
        assert [link.target_id for link in rows(store)["links"]] == [first]


def test_a_purge_erases_recent_writes_and_names_the_copies_made_since(ariel):
    ariel("memory_remember", key="city", value="Oslo")
    ariel("memory_backup", action="now")
    ariel.clock.advance(hours=25)
    ariel("memory_remember", key="city", value="Zanzibar")
    ariel("memory_remember", key="plan", value="Visit Zanzibar", layer="agent")
    ariel("memory_episode_save", summary="Flew to Zanzibar")
    ariel("memory_episode_save", summary="Stayed home", user_id="bob")
    ariel("memory_data", action="export", user_id="bob")
    copies = [ariel("memory_backup", action="now"), ariel("memory_sync_replica"), ariel("memory_data", action="export")]

    purged = ariel("memory_lucidity_purge")
    assert (purged["core_memory"], purged["episodes"], purged["reverted"]) == (1, 1, 1)
    assert purged["may_remain_in"] == [copy["path"] for copy in copies]
    assert (values(ariel), found(ariel, "Zanzibar")) == ({"city": "Oslo"}, [])
    assert episodes(ariel, user_id="bob") == ["Stayed home"]
    holders = {path for path in ariel.data_dir.rglob("*") if path.is_file() and b"Zanzibar" in path.read_bytes()}
    assert holders == set(map(Path, purged["may_remain_in"]))


def test_consolidation_promotes_weighty_episodes_once_and_can_be_reverted(ariel):
    ariel("memory_episode_save", summary="Chose PostgreSQL", weight=0.7)
    ariel("memory_episode_save", summary="Had lunch", weight=0.69)
    ariel("memory_episode_save", summary="Learned to ask first", weight=0.9, layer="agent")
    first, _ = ariel("memory_saga")["result"]["transitions"]
    assert list(values(ariel).values()) == ["Chose PostgreSQL"]
    assert list(values(ariel, layer="agent").values()) == ["Learned to ask first"]
    assert ariel("memory_saga")["result"]["promoted"] == 0
    ariel("memory_proposals", action="revert_transition", transition_id=first["transition_id"])
    assert (values(ariel), len(episodes(ariel))) == ({}, 2)


def test_the_backup_saga_makes_a_backup_that_restores(ariel):
    ariel("memory_episode_save", summary="Saved")
    saga = ariel("memory_saga", action="backup")
    assert [step["step"] for step in saga["steps"]] == ["copy", "verify"]
    ariel("memory_episode_save", summary="Not saved")
    ariel("memory_backup", action="restore", backup_name=saga["result"]["name"])
    assert episodes(ariel) == ["Saved"]


def test_an_erased_consolidated_fact_is_not_made_again(ariel):
    ariel("memory_episode_save", summary="The launch", weight=0.9)
    (transition,) = ariel("memory_saga")["result"]["transitions"]
    ariel("forget", key=transition["key"], shadow_bin=False)
    assert ariel("memory_saga")["result"]["promoted"] == 0


def test_importing_does_not_bring_back_a_popped_stash(ariel):
    ariel("memory_scratchpad", action="write", key="n", content="note")
    ariel("memory_stash", action="save", name="aside")
    name = ariel("memory_data", action="export")["name"]
    ariel.clock.advance(minutes=1)
    ariel("memory_stash", action="pop", name="aside")
    ariel("memory_data", action="import", file_path=name)
    assert (ariel("memory_stash")["count"], ariel("memory_scratchpad")["count"]) == (0, 1)
