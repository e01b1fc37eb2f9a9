"""What a signature quotes of a description, and where it must keep silent."""

import pytest

from mcp_server.gateway.listing.signatures import signature_of
from tiers import Card, Effect


def form(description, kind="string", **more):
    schema = {"properties": {"it": {"type": kind, "description": description, **more}}}
    ((parameter,),) = signature_of(Card("edit", "", schema, "shop", ("shop",), Effect.WRITE), {}).alternatives
    return parameter.form


@pytest.mark.parametrize(
    ("description", "quoted"),
    [
        ("In the format 'Town, Region', such as 'Bergen, VL' or 'Oslo, OS'.", "~'Bergen, VL'"),
        ("The owner's branch, in the form `owner:branch`.", "~owner:branch"),
        ("A ticket, e.g. OPS-12", "~OPS-12"),
        ("城市名称，例如：“北京”", "~北京"),
        ("As YYYY-MM-DDTHH:MM:SSZ.", "~YYYY-MM-DDTHH:MM:SSZ"),
        ("As YYYY-MM-DDTHH:mm:ss.sss±HH:mm", "~'YYYY-MM-DDTHH:mm:ss.sss±HH:mm'"),
        ("Either 'DD/MM/YYYY at HH:MM' or 'HH:MM'", "~'DD/MM/YYYY at HH:MM'/HH:MM"),
        ("Options: 'wide' (960 px), 'narrow'", "~wide/narrow"),
        ("Comma-separated keys, e.g. 'A-1,A-2'", "~'A-1,A-2'"),
        ("Comma-separated keys, each like 'A-1'", "~Comma-separated"),
        ("JSON array of rows:\n- key (e.g. 'A-1')", "~'JSON array'"),
        ("Not a name such as 'main'. Example: 'a1b2c3'", "~a1b2c3"),
        ("If it is not known, give a place such as 'Oslo'", "~Oslo"),
        ("As YYYY-MM-DD HH:MM:SS TZ", ""),
        ("As YYYY-MM-DDThh:mm:ssTZD", ""),
        ("Do not use YYYY-MM-DD", ""),
        ("Give either 'it' or 'url'", ""),
        ("A name, or a JSON object", ""),
        ("Any text, e.g. a greeting", ""),
        ("The user's name, as in the owner's profile", ""),
        ("Such as 'a sentence that goes on for so long that it would have to be cut short'", ""),
    ],
)
def test_text(description, quoted):
    assert form(description) == quoted


@pytest.mark.parametrize(
    ("description", "quoted"),
    [
        ("How long to wait, in seconds.", "~seconds"),
        ("The number of days to keep it", "~days"),
        ("A Unix timestamp in milliseconds", "~Unix~milliseconds"),
        ("The page. The first page is 0.", "~'first page is 0'"),
        ("1 for post, 2 for courier service", "~'1=post'/'2=courier service'"),
        ("1 = not urgent, 2 = urgent", "~'1=not urgent'/'2=urgent'"),
        ("Number of retries, each after 5 seconds", ""),
        ("How many samples to take. The interval is in seconds.", ""),
        ("The most requests in 60 seconds", ""),
        ("In minutes for a call, and in hours for a visit", ""),
        ("From 1 (worst) to 5 (best)", ""),
    ],
)
def test_numbers(description, quoted):
    assert form(description, "integer") == quoted


def test_a_lists_description_speaks_of_its_items_only_where_it_can():
    items = {"type": "string"}
    assert form("Files, e.g. ['src/a.py']", "array", items=items) == "[~'src/a.py']"
    assert form("Comma-separated tags", "array", items=items) == "[]"
    assert form("A list as text, e.g. ['a', 'b']") == ""


def test_a_share_is_a_fraction_only_from_nought_to_one():
    assert form("", "number", minimum=0, maximum=1) == "~0-1"
    assert form("", "number", minimum=-1, maximum=1) == ""
