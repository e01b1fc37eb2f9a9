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
        ("As YYYY-MM-DDThh:mm:ssTZD", "~YYYY-MM-DDThh:mm:ssTZD"),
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
        ("Maximum seconds to wait", "~seconds"),
        ("Retry count (backoff is in seconds)", ""),
        ("Max attempts, with the delay between them in seconds", ""),
        ("Maximum dimensions in pixels", "~pixels"),
        ("Weight in kg x 10", ""),
        ("The rate as a decimal, e.g. 0.05 for 5%.", "~'0.05 for 5%'"),
        ("Date in YYYYMMDD format", "~YYYYMMDD"),
        ("Page number. Mutually exclusive with cursor.", ""),
        ("Unix file permissions", ""),
        ("From 1 (worst) to 5 (best)", ""),
    ],
)
def test_numbers(description, quoted):
    assert form(description, "integer") == quoted


@pytest.mark.parametrize(
    ("description", "quoted"),
    [
        ("Role. Cannot be one of 'owner', 'admin'.", ""),
        ("Any name. Reserved values: 'admin', 'root'.", ""),
        ("Prefixes such as 'refs/heads/' must be omitted.", ""),
        ("Characters like '/' are not allowed.", ""),
        ("Domain with no scheme such as 'https://'.", ""),
        ("The format 'MM/DD/YYYY' is not supported; use 'YYYY-MM-DD'.", "~YYYY-MM-DD"),
        ("'DD-MM-YYYY' is deprecated, use 'YYYY-MM-DD'.", "~YYYY-MM-DD"),
        ("Do not write 'DD-MM-YYYY', use 'YYYY-MM-DD'.", "~YYYY-MM-DD"),
        ("City name without the state, e.g. 'Austin'.", "~Austin"),
        ("A day as YYYY-MM-DD, which is the first if omitted.", "~YYYY-MM-DD"),
    ],
)
def test_what_a_clause_denies_is_not_quoted(description, quoted):
    assert form(description) == quoted


@pytest.mark.parametrize(
    ("description", "quoted"),
    [
        ("The city and state, e.g. San Francisco, CA", "~'San Francisco, CA'"),
        ("In the format City, State (e.g., Austin, TX).", "~'Austin, TX'"),
        ("City and country e.g. Bogotá, Colombia", "~'Bogotá, Colombia'"),
        ("The location as 'City, State'.", "~'City, State'"),
        ("Location (City, ST).", "~'City, ST'"),
        ("Latitude and longitude, e.g. 37.7749, -122.4194", "~'37.7749, -122.4194'"),
        ("The spot, e.g. 37.7749, -122.4194", ""),
        ("Order ID such as ORD-1, ORD-2", "~ORD-1"),
        ("Range as YYYY-MM-DD,YYYY-MM-DD", "~'YYYY-MM-DD,YYYY-MM-DD'"),
        ("Range as YYYY-MM-DD to YYYY-MM-DD.", "~'YYYY-MM-DD to YYYY-MM-DD'"),
        ("As YYYY-MM-DD, YYYY-MM, or YYYY", ""),
        ("As HH:MM with AM or PM, e.g. '07:30 PM'.", "~'07:30 PM'"),
        ("As 'HH:MM' or 'HH:MM AM/PM'", "~HH:MM/'HH:MM AM/PM'"),
        ("Date in format D/M/YYYY", "~'D/M/YYYY'"),
        ("Date in format %Y-%m-%d", "~'%Y-%m-%d'"),
        ("One of: open, closed, all", "~open/closed/all"),
        ("Values: 'open', 'closed' - finished tickets, 'all'.", ""),
        ("One of 'fast', 'slow', or any profile's name.", ""),
    ],
)
def test_a_phrase_is_quoted_whole_or_not_at_all(description, quoted):
    assert form(description) == quoted


@pytest.mark.parametrize(
    "unit",
    [
        *("USD cents", "USD millions", "US dollars", "miles per hour", "km/h", "kg/m^3", "MB/s", "square feet"),
        *("Celsius or Fahrenheit", "kilograms or pounds", "feet and inches", "degrees F", "lbs"),
    ],
)
def test_a_unit_is_quoted_whole(unit):
    assert form(f"The amount in {unit} for each order.", "number").strip("~'") == unit


@pytest.mark.parametrize(
    ("description", "quoted"),
    [
        ("Plain text. It will be base64 encoded automatically.", ""),
        ("The image, base64 encoded.", "~base64"),
        ("Relative or absolute path to the file.", ""),
        ("An absolute path, not a relative one.", "~absolute"),
        ("Path to a config in JSON format", ""),
        ("The config in JSON format", "~JSON"),
        ("Local time as 'HH:MM'. It will be converted to UTC.", "~HH:MM"),
        ("The time as 'HH:MM', in UTC.", "~HH:MM~UTC"),
        ("Must have at least one uppercase letter.", ""),
        ("Ticker symbol of a company such as 'Apple', e.g. 'AAPL'.", "~AAPL"),
        ("File name including the extension (e.g., '.txt').", ""),
    ],
)
def test_a_keyword_is_quoted_only_where_it_is_said_of_the_value(description, quoted):
    assert form(description) == quoted


def test_a_union_keeps_its_unit_or_layout():
    assert form("Timeout in seconds", ["integer", "string"]) == "~seconds"
    assert form("", "string", anyOf=[{"format": "date"}, {"const": "today"}]) == ":today|string~YYYY-MM-DD"


def test_a_list_of_integers_says_so():
    assert form("Days of the week to skip", "array", items={"type": "integer"}) == "[int]"
    assert form("Days not allowed, 1=Mon 7=Sun", "array", items={"type": "integer"}) == "[int~'1=Mon'/'7=Sun']"


def test_the_tag_of_a_union_is_required_though_it_has_a_default():
    cat, dog = ({"properties": {"kind": {"const": kind, "default": kind}, kind: {}}} for kind in ("cat", "dog"))
    assert form("", "object", oneOf=[cat, dog]) == "{kind:cat;cat}|{kind:dog;dog}"
    assert form("", ["object", "null"], anyOf=[cat, {"type": "null"}]) == "{;kind:cat cat}"


def test_alternatives_that_differ_in_what_they_require_stay_apart():
    either = [{"required": ["id"]}, {"required": ["name"]}]
    assert form("", "object", properties={"id": {}, "name": {}}, anyOf=either) == "{id;name}|{name;id}"


def test_a_lists_description_speaks_of_its_items_only_where_it_can():
    items = {"type": "string"}
    assert form("Files, e.g. ['src/a.py']", "array", items=items) == "[~'src/a.py']"
    assert form("Comma-separated tags", "array", items=items) == "[]"
    assert form("A list as text, e.g. ['a', 'b']") == ""


def test_a_share_is_a_fraction_only_from_nought_to_one():
    assert form("", "number", minimum=0, maximum=1) == "~0-1"
    assert form("", "number", minimum=-1, maximum=1) == ""


@pytest.mark.parametrize(
    ("description", "shown"),
    [
        ("Local path to download to. If not provided, returns base64 content.", ""),
        ("Start date. Responses use DD/MM/YYYY.", ""),
        ("Date. Previously MM/DD/YYYY, now ISO 8601.", "~'ISO 8601'"),
    ],
)
def test_what_is_said_of_the_answer_or_of_the_past_is_not_quoted(description, shown):
    assert form(description, "string") == shown
