"""No secret is in the record, wherever in a call it stands, and all else is as it was."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_server.audit_log.exchange import Exchange, Setup
from slots.common.credentials import MASK, mask

HEX = "9f8e7d6c5b4a3f2e"
FIELDS = [
    ({"pwd": "Hunter22!"}, "Hunter22!"),
    ({"pass": "swordfish"}, "swordfish"),
    ({"passwords": ["Hunter24!"]}, "Hunter24!"),
    ({"password": 'a "b" \\ é😀 {c]'}, 'a "b" \\ é😀 {c]'),
    ({"private_key": HEX}, HEX),
    ({"APIKeys": [HEX]}, HEX),
    ({"api_keys": {HEX: None}}, HEX),
    ({"token": HEX}, HEX),
    ({"stripe_key": HEX}, HEX),
    ({"auth": "bob:Hunter25!"}, "bob:Hunter25!"),
    ({"SecretString": "open sesame"}, "open sesame"),
    ({"secret": {"name": "db", "value": "sesame"}}, "sesame"),
    ({"Name": "DB_PASSWORD", "Value": "Hunter26!"}, "Hunter26!"),
    ({"value": "Hunter26!", "tags": {"name": "x"}, "ParameterKey": "DbPassword"}, "Hunter26!"),
    ({"headers": {"Cookie": f"sid={HEX}", "Accept": "*/*"}}, f"sid={HEX}"),
    ({"headers": [["Authorization", "Token abcdef"]]}, "Token abcdef"),
    ({"cookies": [{"name": "sid", "value": "abc", "domain": "shop.example"}]}, "abc"),
    ({"args": ["-v", "--token", "abc123def", "push"]}, "abc123def"),
]
FORMS = {
    "structured": lambda value: value,
    "text": json.dumps,
    "indented": lambda value: json.dumps(value, indent=2, ensure_ascii=False),
    "in prose": lambda value: f'It\'s 5" long: "see {json.dumps(value)} [sic',
    "nested": lambda value: json.dumps({"body": json.dumps({"inner": json.dumps(value)}), "status": 200}),
}


def kept(most=64_000, **parts):
    return json.loads(Exchange(parts, Setup((), "", ""), most).line("id", "ann"))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("value", "secret"), FIELDS)
def test_a_secret_field_is_masked_and_nothing_else_changes(form, value, secret):
    expected = json.loads(json.dumps(value).replace(json.dumps(secret), json.dumps(MASK)))
    entry = kept(sent=FORMS[form](value))
    assert (entry["sent"], entry["masked"]) == (FORMS[form](expected), ["sent"])


@pytest.mark.parametrize("form", [str, json.dumps])
@pytest.mark.parametrize(
    ("line", "secret"),
    [
        ("Cookie: {}", f'a=b; sid="{HEX}"; c=d'),
        ("< set-cookie: {}", f"s={HEX}; HttpOnly"),
        ("Authorization: {}", "Token abcdef"),
        ("curl -H 'Proxy-Authorization: {}' shop.example", "Basic YTpi"),
        ("Private-Token: {}", "abc123def4"),
        ("GET /a?token={}&page=2", HEX),
        ("{{'pwd': '{}', 'n': 1}}", "open sesame"),
    ],
)
def test_a_header_line_is_masked(form, line, secret):
    text = f"HTTP/1.1\r\n{line}\r\nHost: shop"
    assert kept(sent=form(text.format(secret)))["sent"] == form(text.format(MASK))


@pytest.mark.parametrize("form", ["text", "nested"])
def test_json_that_is_cut_anywhere_keeps_no_part_of_a_secret(form):
    text = FORMS[form]({"env": [{"name": "DB_PWD", "value": "ZZZ ZZZ"}], "passwords": ["ZZZZ", "ZZ"]})
    for end in range(len(text)):
        assert "Z" not in kept(sent=text[:end])["sent"] + kept(end + 1, sent=text)["sent"]


@pytest.mark.parametrize(
    ("sent", "echo", "expected"),
    [
        ({"password": "correct horse battery"}, "password=correct horse battery!", "password=[masked]!"),
        ({"password": 'é"/ 4711'}, json.dumps(json.dumps(['é"/ 4711'])), json.dumps(json.dumps([MASK]))),
        ({"password": "Hunter 25!"}, "GET /Hunter%2025%21", "GET /[masked]"),
        ({"pass": "sesame"}, "Not sesame, sesames", "Not [masked], sesames"),
        ({"pass": 471108}, [471108, "471108 14711089"], [MASK, "[masked] 14711089"]),
        ({"Cookie": f"a=dark; sid={HEX}"}, f"dark {HEX}", "dark [masked]"),
        ({"auth": "bob:Hunter25!"}, "bob gave Hunter25!", "bob gave [masked]"),
        ({"sh": f"curl -H 'Authorization: Token {HEX}'"}, f"No {HEX}", "No [masked]"),
        ({"password": "ab1" * 40_000}, "x" + "ab1" * 40_000, "x[masked] [cut]"),
        ({"password": "a", "pwd": "default", "pass": "content"}, {"content": "a default"}, {"content": "a default"}),
    ],
    ids=range(10),
)
def test_a_value_that_is_masked_anywhere_is_masked_everywhere(sent, echo, expected):
    assert kept(sent=sent, result=echo)["result"] == kept(sent=echo, result=sent)["sent"] == expected


@pytest.mark.parametrize("form", FORMS)
def test_ordinary_arguments_stay_so_that_the_call_can_be_replayed(form):
    cursors = ("page_token", "next_token", "continuationToken", "fileKey", "idempotency_key", "author", "sessionId")
    value = FORMS[form](
        {
            **dict.fromkeys(cursors, HEX),
            **{"key": "PROJ-12", "sort_key": "created_at_2026", "flagKey": "dark-mode", "max_tokens": 4096},
            **{"tokens": 5000, "token": "USDC", "auth": "oauth2", "pwd": "/work/Atlas", "isSecret": True},
            **{"bypass": "all", "fields": ["password", "created_at"], "labels": ["auth", "good first issue"]},
            "env": [{"name": "REGION", "value": "eu-1"}, {"name": "API_KEY", "value": "${API_KEY}"}],
            "code": "token = read_token2()\ncall(token=args.token2)\nAuthorization: who may do what\nCookie: none",
        }
    )
    entry = kept(sent=value)
    assert (entry["sent"], entry["masked"]) == (value, [])


@pytest.mark.parametrize(
    "text",
    [
        "the password is Tr0ub4dor horse staple",
        f"ghp_{'a1B2' * 9} or db://a:b@c, and the password is Tr0ub4dor horse staple. Then ghp_{'c3D4' * 9} it is",
    ],
)
def test_credentials_are_masked_as_in_a_memory(text):
    assert kept(sent=text)["sent"] == mask(text, also_unclear=True)[0] != text


@given(st.lists(st.sampled_from([*"\"'\\{}[]:, \n1", "\\u00e9", "\\ud83d", "token", "Cookie", "value", "Basic "])))
def test_any_text_is_kept_or_said_to_be_masked(pieces):
    entry = kept(sent="".join(pieces))
    assert (entry["sent"] == "".join(pieces)) == (entry["masked"] == [])
