"""Forgetting by text takes whole words, spares longer ones, and shows what went."""

import json
import random
import re

import pytest

from slots.store import tables
from slots.store.privacy.phrases import Phrase
from tests.support.stores import episodes, files_holding, memory, store_of, values


def erase(ariel, text, **more):
    return ariel("forget", scope="fuzzy", key=text, shadow_bin=False, **more)


@pytest.mark.parametrize(
    ("phrase", "whole", "longer"),
    [
        ("Ann", "Ann|ANN's|Ann’s|(ann)|Ann-Marie|d'Ann|[[Ann]]", "Annual|Joann|Anns|planning|Anné|Ann\xadual"),
        ("Ann", "ann_phone|user.ann|annPhone|phoneOfAnn|ann1985|a%2FAnn|ann@x.org", "JoAnn|AnnMarie|joann@x.org"),
        ("Ann", "Annさん|给Ann的|👋Ann", "Jo\xadann|e\u0301ann"),
        ("Christian", "Christian Vogel|christian.vogel", "Christiane Vogel|unchristian"),
        ("Anna Berg", "Anna\nBerg|Hanna Berg, Anna Berg", "Hanna Berg|Anna Bergmann"),
        ("Rene", "René|Rene\u0301", "Renée|Rene\u0301e|Irene"),
        ("Don", "Don|Don's", "don't|don’t|London"),
        ("Donald", "Donald", "McDonald"),
        ("Phone", "homePhone", "iPhone"),
        ("42", "42|#42|42.|room42|PROJ-42", "142|3.42|42.5|42,000|9f42ab|x42"),
        ("4711", "ids 4711,4712,4713|4710,4711|1,4711,2|1.5,4711", "4711,50|0,4711|4711.50"),
        ("711", "7,711,12|8,9,711,", "4,711.50|4,711|1,00,711|4.000,711|710,711,712"),
        ("4111 1111 1111 1111", "4111111111111111|4111-1111-1111-1111 12/27|4111.1111.1111.1111", "94111111111111111"),
        ("4111111111111111", "4111 1111 1111 1111|4111\xa01111\xa01111\xa01111", "4111 1111 1111 11112"),
        ("IBAN DE89 3704 0044", "iban DE8937040044|IBAN DE89 3704\n0044", "IBAN DE89370400440"),
        ("1234567", "123-4567|1.234.567", "12345.67"),
        ("192.168.1.10", "192.168.1.10:80", "192.168.11.0|192168110"),
        ("10.0.0.1", "10.0.0.1:80|at 10.0.0.1.", "10.0.0.12|110.0.0.1"),
        ("ann@x.org", "<ann@x.org>|To ann@x.org.", "joann@x.org|mary.ann@x.org|ann@x.org.uk"),
        ("Иван", "ИВАН,", "Иванов|диван"),
        ("राम", "राम ने", "रामायण|आराम|विराम"),
        ("علي", "قال علي", "عليكم"),
        ("東京", "私は東京都へ", ""),
        ("สมชาย", "คุณสมชายมา", ""),
        ("ก", "กา", "กิน"),
        ("C++", "C++17", "ABC++"),
    ],
)
def test_a_phrase_is_found_as_whole_words(phrase, whole, longer):
    sought = Phrase(phrase)
    for text in whole.split("|"):
        assert sought.is_in(text) and sought.may_be_in(tables.to_json(text)), text
        assert not sought.is_in(sought.erase_in(text)), text
    for text in filter(None, longer.split("|")):
        assert (sought.erase_in(text), sought.is_within_a_word(text)) == (text, True)


def test_a_short_number_is_found_only_as_written():
    assert Phrase("123456").erase_in("12 34 56, 123-456, 123456") == "12 34 56, 123-456, [erased]"


def test_a_long_number_is_erased_from_every_file_in_every_grouping(ariel):
    ariel("memory_remember", key="card", value="Pay with 4111111111111111")
    ariel("wiki_add", title="Cards", content="Old: 4111-1111-1111-1111, new: 4111-1111-1111-1112")
    assert erase(ariel, "4111 1111 1111 1111")["erased"] is True
    assert ariel("wiki_read", path="Cards")["content"] == "Old: [erased], new: 4111-1111-1111-1112"
    assert files_holding(ariel, "4111111111111111") == files_holding(ariel, "4111-1111-1111-1111") == []


def test_a_longer_word_does_not_hide_the_whole_ones_that_overlap_it():
    assert Phrase("ha ha").erase_in("aha ha ha") == "aha [erased]"


@pytest.mark.parametrize("shadow_bin", [True, False])
def test_ann_spares_the_annual_audit(ariel, shadow_bin):
    ariel("memory_remember", key="audit", value="Annual audit is in May")
    ariel("memory_remember", key="annualPlan", value="Due in June")
    ariel("memory_remember", key="annPhone", value="555 0100")
    ariel("memory_episode_save", summary="Met Ann's brother")
    ariel("memory_episode_save", summary="Planning with Joanna")
    result = ariel("forget", scope="fuzzy", key="Ann", shadow_bin=shadow_bin)
    assert (result["deleted_l4"], result["deleted_l3"], result["remaining"]["inside_longer_words"]) == (1, 1, 3)
    assert len(result["entries"]) == len(result["episodes"]) == 1
    assert values(ariel) == {"audit": "Annual audit is in May", "annualPlan": "Due in June"}
    assert episodes(ariel) == ["Planning with Joanna"]


def test_christian_spares_christiane_also_in_a_title_that_was_cut(ariel):
    ariel("wiki_add", title="Team", content="Christian reports to Christiane Vogel")
    cut = [f"{'x' * length} Christiane Vogel leads. " + "More. " * 400 for length in range(48, 57)]
    for text in cut:
        ariel("think", text=text)
    titles = [page["title"] for page in ariel("wiki_list")["pages"]]
    assert any(title.endswith(" Christian…") for title in titles)
    assert erase(ariel, "Christian")["redacted"] == {"page": 1}
    assert ariel("wiki_read", path="Team")["content"] == "[erased] reports to Christiane Vogel"
    assert sorted(page["title"] for page in ariel("wiki_list")["pages"]) == sorted(titles)


def test_the_result_shows_what_went_without_the_erased_text(ariel):
    fact = ariel("memory_remember", key="quillon_role", value="Quillon leads the audit")["entry_id"]
    ariel("memory_remember", key="health", value="Quillon has asthma", visibility="private")
    ariel("memory_remember", key="desk", value="By the window")
    ariel("wiki_add", title="Quillon", content="Notes")
    result = erase(ariel, "Quillon")
    rows = {row["key"]: row for row in result["entries"]}
    assert rows["[erased]_role"].items() >= {"id": fact, "text": "[erased] leads the audit"}.items()
    assert [row["key"] for row in result["redacted_records"]] == ["concept/[erased]"]
    assert "health" in rows and not re.search("quillon|asthma", json.dumps(result).lower())
    by_key = ariel("forget", key="desk", shadow_bin=False)
    assert [row["key"] for row in by_key["entries"]] == ["desk"] and "window" not in json.dumps(by_key)


def strings(value):
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return [text for item in value for text in strings(item)]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize(("seed", "word"), list(enumerate(["Qxzwy", "Zorbantium", "Жщык", "Vélq"])))
def test_erasing_a_word_changes_only_the_texts_that_have_it_and_leaves_it_in_no_file(start, seed, word):
    """The longer words are erased last, since they hold the word's bytes."""
    ariel, chance = start(expose="all"), random.Random(seed)
    longer = [f"{word}ual", f"jo{word.lower()}", f"Re{word.lower()}ed"]
    whole = [word, word.upper(), f"{word}'s", f"({word})", f"{word}-led", f"{word.lower()}_id", f"{word}@x.org"]
    has_word = re.compile(rf"(?<![^\W_]){word}(?![^\W_])", re.IGNORECASE).search

    def text():
        return " ".join(
            chance.choice(chance.choices([["tea", "at", "noon"], longer, whole], [8, 3, 1])[0]) for _ in "abc"
        )

    writes = [
        lambda: ariel("memory_remember", key=f"key {chance.randrange(5)}", value=text()),
        lambda: ariel("memory_remember", key=text(), value=text()),
        lambda: ariel("memory_episode_save", summary=text(), tags=[text()]),
        lambda: ariel("wiki_add", title=text(), content=text()),
        lambda: ariel("memory_scratchpad", action="write", key=f"note {chance.randrange(3)}", content=text()),
        lambda: ariel("project", action="decision", name="atlas", decision=text(), details=text()),
        lambda: ariel("memory_history", action="snapshot_create", name=f"{chance.random()}"),
    ]
    for _ in range(50):
        chance.choice(writes)()
    with store_of(ariel) as store:
        before = memory(store, "default")["records"]
        result = erase(ariel, word)
        after = memory(store, "default")
    kept = {row["uid"]: row for row in after["records"]}
    assert (
        result["erased"] and result["deleted_l4"] + result["deleted_l3"] and result["remaining"]["inside_longer_words"]
    )
    for row in before:
        if row["uid"] in kept:
            assert {it for it in strings(row) if not has_word(it)} <= set(strings(kept[row["uid"]]))
        else:
            assert has_word(row["body"]) or has_word(row["key"])
    assert not any(map(has_word, strings(after)))
    for other in longer:
        erase(ariel, other)
    for spelling in (word, word.upper(), word.lower()):
        assert files_holding(ariel, spelling) == []
