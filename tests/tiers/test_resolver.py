import pytest
from hypothesis import given
from hypothesis import strategies as st

from tiers import (
    Card,
    Catalog,
    Effect,
    Exposure,
    ExposureError,
    Loaded,
    Meta,
    Placement,
    Tier,
    Viewer,
    check_presets,
    parse,
    resolve,
)


def card(name, slot, *tiers, effect=Effect.READ, **more):
    return Card(name, "", {"type": "object", "properties": {}}, slot, tiers, effect, **more)


MIXED = Card(
    "b_log",
    "",
    {"type": "object", "properties": {"action": {"type": "string", "enum": ["show", "wipe"], "default": "wipe"}}},
    "b",
    ("blue", "red"),
    Effect.DESTRUCTIVE,
    selector="action",
    actions={"show": Effect.READ, "wipe": Effect.DESTRUCTIVE},
)
CARDS = [
    card("ping", "base", "primitives"),
    card("r_get", "r", "red"),
    card("r_set", "r", "red", effect=Effect.WRITE),
    card("b_get", "b", "blue"),
    MIXED,
    card("x_reset", "x", "ops", effect=Effect.DESTRUCTIVE, restricted=True),
]
TIERS = [
    *(Tier(name) for name in ("primitives", "red", "blue")),
    Tier("ops", restricted=True),
    Tier("getters", patterns=("*_get", "x_*")),
    Tier("rescue", patterns=("x_reset",)),
]
CATALOG = Catalog(CARDS, TIERS, {"both": "red,blue", "careful": "both,-tool:r_set"})


def surface(selection, viewer=None, loaded=None, **exposure):
    return resolve(CATALOG, Exposure(selection, **exposure), viewer, loaded or Loaded())


def reach(selection, **options):
    return set(surface(selection, **options).permitted)


@pytest.mark.parametrize(
    ("selection", "tools"),
    [
        ("", "ping"),
        (" Red ,, red", "ping r_get r_set b_log"),
        ("slot:b", "ping b_get b_log"),
        ("tool:*", "ping r_get r_set b_get b_log"),
        ("tool:x_reset", "ping x_reset"),
        ("getters", "ping r_get b_get"),
        ("rescue", "ping x_reset"),
        ("careful,tool:r_set", "ping r_get b_get b_log"),
        ("all,-blue", "ping r_get r_set x_reset"),
        ("all,-tool:x*,-primitives", "ping r_get r_set b_get b_log"),
        ("all,-careful", "ping r_set x_reset"),
        ("all,-all", "ping"),
    ],
)
def test_selection(selection, tools):
    assert reach(selection) == set(tools.split())


def test_unknown_addition_warns_with_the_nearest_name():
    assert parse("bleu", CATALOG).warnings == ("Unknown name 'bleu'. Did you mean 'blue'? It is ignored.",)


@pytest.mark.parametrize(
    ("text", "strict", "message"),
    [("all,-bleu", False, "Did you mean 'blue'"), ("nope", True, "red, blue, ops"), ("Red", True, "write 'red'")],
)
def test_refused_selections(text, strict, message):
    with pytest.raises(ExposureError, match=message):
        parse(text, CATALOG, strict=strict)


def test_a_preset_cycle_is_shown():
    with pytest.raises(ExposureError, match="a -> b -> a"):
        check_presets(Catalog(CARDS, TIERS, {"a": "red,b", "b": "-a"}))


def test_only_selected_tiers_get_dispatchers_and_named_tools_stay_flat():
    served = surface("red,tool:r_get", meta=Meta.ON)
    assert (list(served.flat), list(served.dispatchers)) == (["ping", "r_get"], ["red"])


def test_split_dispatchers_are_truthful():
    dispatchers = surface("red,getters", meta=Meta.SPLIT).dispatchers
    assert {name: (list(it.members), it.effect) for name, it in dispatchers.items()} == {
        "red_read": (["r_get", "b_log"], Effect.READ),
        "red": (["r_set", "b_log"], Effect.DESTRUCTIVE),
        "getters_read": (["r_get", "b_get"], Effect.READ),
    }


def test_read_only_drops_writers_and_writing_actions():
    permitted = surface("red", read_only=True).permitted
    assert list(permitted) == ["ping", "r_get", "b_log"]
    assert permitted["b_log"].schema["properties"]["action"] == {"type": "string", "enum": ["show"]}
    assert permitted["b_log"].schema["required"] == ["action"]


def test_a_profile_never_loads_a_restricted_or_removed_tool():
    loaded = Loaded(frozenset({"rescue", "ops", "red"}), frozenset({"x_reset"}))
    verdicts = surface("-tool:r_set", profile=True, loaded=loaded).verdicts
    assert [verdicts[name].placement for name in ("x_reset", "r_set", "r_get", "b_get")] == [
        Placement.HIDDEN,
        Placement.HIDDEN,
        Placement.FLAT,
        Placement.ON_DEMAND,
    ]


def test_removing_all_of_a_tiers_tools_closes_it():
    assert [surface(f"both,-tool:{glob}").is_open("red") for glob in ("r_set", "*")] == [True, False]


def test_the_allowlist_narrows_bound_owners_only():
    allowlist = {"ann": ("blue",)}
    assert reach("both", allowlist=allowlist, viewer=Viewer("ann")) == {"ping", "b_get", "b_log"}
    assert reach("both", allowlist=allowlist, viewer=Viewer("bob")) == {"ping"}
    assert reach("both", allowlist=allowlist) == reach("both")


def test_a_verdict_names_the_item_and_its_preset():
    assert surface("careful").verdicts["r_set"].reason == "removed by '-tool:r_set' (through preset careful)"


NAMES = ["red", "blue", "ops", "getters", "rescue", "both", "careful", "all", "slot:r", "tool:*_get", "tool:x_reset"]
additions = st.lists(st.sampled_from([name for name in NAMES if name != "careful"]), max_size=4)
items = st.lists(st.sampled_from(NAMES + [f"-{name}" for name in NAMES]), max_size=6)


@given(items, st.randoms())
def test_order_repeats_and_spaces_do_not_matter(words, random):
    shuffled = random.sample(words * 2, 2 * len(words))
    one, other = surface(",".join(words), meta=Meta.ON), surface(" , ".join(shuffled) + ",", meta=Meta.ON)
    assert (list(one.flat), list(one.dispatchers)) == (list(other.flat), list(other.dispatchers))
    assert (list(one.permitted), one.selection.label) == (list(other.permitted), other.selection.label)


@given(additions, additions)
def test_additions_are_a_union(one, other):
    assert reach(",".join(one + other)) == reach(",".join(one)) | reach(",".join(other))


@given(items, st.sampled_from(NAMES), st.booleans())
def test_a_removal_wins_and_spares_primitives(words, name, profile):
    before, after = reach(",".join(words), profile=profile), reach(",".join([*words, f"-{name}"]), profile=profile)
    assert after == before - reach(name) | {"ping"}


@given(items, st.sampled_from(list(Meta)))
def test_meta_changes_the_route_and_never_the_reach(words, meta):
    served = surface(",".join(words), meta=meta)
    routed = set(served.flat).union(*(dispatcher.members for dispatcher in served.dispatchers.values()))
    assert routed == reach(",".join(words))


@given(items, items, st.booleans(), st.booleans())
def test_a_key_never_widens_the_surface(server, key, server_profile, key_profile):
    viewer = Viewer("ann", operator=False, narrowing=Exposure(",".join(key), profile=key_profile))
    narrowed = reach(",".join(server), profile=server_profile, viewer=viewer)
    assert narrowed <= reach(",".join(server), profile=server_profile) - {"x_reset"}
