import pytest


@pytest.mark.parametrize(
    ("text", "sender", "kept"),
    [
        ("No, use pnpm not npm", "user", True),
        ("let's go with SQLite", "", True),
        ("Why is it red? Anyway, we use ruff here.", "ann", True),
        ("I will always be away on Mondays, remember that", "ann", True),
        ("this test always fails, fix it", "user", False),
        ("No, still broken", "user", False),
        ("Should we go with SQLite?", "user", False),
        ("see the log:\n```\nclients must send a Host header\n```", "user", False),
        ("I will always run the tests first.", "assistant", False),
        ("I will always run the tests first.", "", False),
        ("Let's go with SQLite", "Assistant", False),
    ],
)
def test_a_persons_corrections_and_decisions_are_kept(start, text, sender, kept):
    ariel = start()
    ariel("memory_hook", event="new_message", payload={"text": text, "sender": sender})
    assert ariel("dream", query=text)["result_count"] == kept
