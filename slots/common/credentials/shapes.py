"""The shapes that credentials have in tokens, URLs, settings and commands. `masking.py` looks for them."""

import re

from slots.common.credentials.ordinary_words import is_ordinary
from slots.common.credentials.patterns import (
    ATTRIBUTE,
    MEASURE,
    NAME_STARTS,
    NO_SECRET,
    NOT_A_REFERENCE,
    PASSWORD,
    PATH,
    SECRET_NAME,
    Shape,
    compiled,
    follows,
    value_of,
)

# Only shapes that an issuer has made distinctive: hashes, UUIDs and other random-looking text must survive.
_TOKENS = (
    r"ariel_[0-9a-f]{8}_[A-Za-z0-9_-]{32,}",
    r"sk-(?:ant|proj|svcacct|admin|or)-[A-Za-z0-9_-]{16,}",
    r"sk-(?=[A-Za-z_-]{0,200}[A-Z0-9])[A-Za-z0-9_-]{0,200}?[A-Za-z0-9]{20}[A-Za-z0-9_-]*",
    r"[sr]k_(?:live|test)_[A-Za-z0-9]{16,}",
    r"whsec_[A-Za-z0-9]{24,}",
    r"gh[pousr]_[A-Za-z0-9]{20,}",
    r"github_pat_[A-Za-z0-9_]{22,}",
    r"glpat-[A-Za-z0-9_-]{20,}",
    r"(?:xox[abeoprs]|xapp)-[A-Za-z0-9-]{10,}",
    r"(?:AKIA|ASIA)[0-9A-Z]{16}(?![0-9A-Z])",
    r"AIza[A-Za-z0-9_-]{35}",
    r"ya29\.[A-Za-z0-9_-]{20,}",
    r"(?:hf|npm|gsk)_[A-Za-z0-9]{30,}",
    r"pypi-AgE[A-Za-z0-9_-]{30,}",
    r"SG\.[A-Za-z0-9_-]{20,}\.[A-Za-z0-9_-]{20,}",
    r"\d{8,10}:AA[A-Za-z0-9_-]{33}",
)
_TOKEN_STARTS = (
    *("ariel_", "sk-", "sk_", "rk_", "whsec_", "gh", "github_", "glpat-", "xox", "xapp-", "akia", "asia", "aiza"),
    *("ya29.", "hf_", "npm_", "gsk_", "pypi-", "sg.", ":aa"),
)
DIGITS_BEFORE = {":aa": (10, 9, 8)}


def _not_after(words: str, name: str) -> str:
    """Fails at a name that follows one of these words, as in `render_pass` and `renderPass`."""
    behind = "|".join(rf"(?<=(?<![a-z]){word}{joint})" for word in words.split() for joint in ("", "[_.-]"))
    return rf"(?!(?i:(?={name})(?:{behind})))"


# A pass over data, the name of a Kubernetes secret, and a limit.
_NO_OTHER_MEANING = (
    _not_after(
        "render shadow depth lighting compiler lint first second third final single multi tests", "pass(?![a-z])"
    )
    + _not_after("existing pull imagepull", "secret")
    + _not_after("min max", "pass")
)
_SHORT_NAME = r"(?<=[a-zA-Z0-9][_.-])(?i:pass|pwd|pw)|(?<=[a-z])(?:Pass|Pwd)"
"""`db_pass`, `smtpPwd`. Alone, `pass` and `pwd` mean other things."""
_ASSIGNED = rf"""{_NO_OTHER_MEANING}(?:(?i:{SECRET_NAME})|{_SHORT_NAME})["']?[ \t]{{0,4}}[=:][ \t]{{0,4}}"""
_NO_PATH_OR_MEASURE = rf"""(?!(?:{PATH}|{MEASURE})(?:$|[\s"'`,;)]))"""
_NO_CODE = rf"""(?!(?:{ATTRIBUTE}|(?:[a-z_]\w{{0,40}}\??\.){{1,6}}(?i:[a-z_]{{0,40}}{SECRET_NAME}))(?:$|[\s,;)]))"""
_UNQUOTED = r"""(?:[^\s"',;&()\[]|&(?![\w.-]{1,40}=|&|\s|$))"""  # `&name=` starts a query's next field
_ASSIGNED_UNQUOTED = (
    rf"""({_ASSIGNED}["']?){NOT_A_REFERENCE}{_NO_PATH_OR_MEASURE}{_NO_CODE}"""
    rf"(?={_UNQUOTED}{{0,200}}[\d!@#+/^]){_UNQUOTED}{{6,}}+"
)

# What follows a name or flag that leaves no doubt: anything but a setting's usual values, a placeholder, or code.
_VALUE_END = r"""(?:$|[\s"'`,;)])"""
_NO_USUAL_VALUE = rf"(?!(?:{NO_SECRET})\.?{_VALUE_END})"
_NO_CALL = r"""(?![=.,:;)"'`]|[A-Za-z_.]{3,80}+[(\[](?:["']|[\w.]{0,60}+[)\],]))"""
_IN_QUOTES = r"""(?:(?<=")[^"\n]{1,200}+(?=")|(?<=')[^'\n]{1,200}+(?='))"""
_BARE_END = r"""(?=[.,;)]{0,3}(?:$|\s|["'`](?![A-Za-z0-9]))|;\w[\w ]{0,40}=)"""
_ANY_VALUE = rf"""{_NO_USUAL_VALUE}(?:{_IN_QUOTES}|{_NO_CALL}\S+?{_BARE_END})"""
_ARGUMENT = rf"""(?=(?<=["'])|[^\s"'`]{{3}}[^\s"'`.,;)]|[^\s"'`]{{5}}|\d{{3}}){_ANY_VALUE}"""
"""A shorter one is more likely a word of the sentence, or the rest of another flag."""
_QUOTE = r"""["']?+"""
_NOT_PROSE = r"(?!(?:flag|option|argument|with|when|will|takes|puts|shows|exposes|leaks|instead|from|that|does)\s)"
_VARIABLE = _NO_OTHER_MEANING + (
    r"(?:PASS(?:WORD|WD|PHRASE)|(?:(?<=[A-Z0-9]_)|(?<=SSH)|(?<=DB))PASS|(?<=[A-Z0-9]_)PWD?(?!=[\"']?(?:/|[A-Z]:\\))"
    r"|SECRET(?:_KEY(?:_BASE)?)?)"
)
_KEY_VARIABLE = r"(?<=[A-Z0-9]_)(?:TOKEN|(?:ACCESS|APP|ENCRYPTION|LICENSE|MASTER|PRIVATE|SIGNING)_KEY)"
_SET_TO = r"""(?:=|["']?[ \t]{0,4}[=:][ \t]{0,4}(?=["']))"""
_LINE_END = r"[ \t]{0,40}(?:$|[\r\n]|(?<=\s)#)"
_USER = r"""[^\s:"']{0,128}:"""
_IN_USER_FLAG = r"""(?!//)[^\s"'`]++"""

_WEBHOOKS = (
    r"hooks\.slack\.com/(?:services|workflows|triggers)/",
    r"discord(?:app)?\.com/api/(?:v\d{1,2}/)?webhooks/",
    r"(?:webhook|outlook)\.office(?:365)?\.com/webhook(?:b2)?/",
    r"chat\.googleapis\.com/v1/spaces/[\w-]{1,40}/messages\?",
    r"hooks\.zapier\.com/hooks/(?:catch|standard)/",
    r"maker\.ifttt\.com/trigger/[\w/-]{1,80}?/with/key/",
    r"hook\.\w{2,4}\.make\.com/",
    r"open\.(?:feishu\.cn|larksuite\.com)/open-apis/bot/v2/hook/",
    r"qyapi\.weixin\.qq\.com/cgi-bin/webhook/send\?key=",
    r"api\.telegram\.org/bot",
    r"/hooks/(?=[a-z0-9]{26}(?![\w/.-])|[A-Za-z0-9]{17,24}/[A-Za-z0-9]{40})",  # Mattermost, Rocket.Chat
)
_WEBHOOK_STARTS = (
    *("hook", "/hooks/", "webhook.", "discord", "outlook.", "chat.googleapis", "maker.", "open.", "qyapi."),
    "api.telegram",
)
_URL_PART = r"[\w/@:%=&-]"


def _command(names: tuple[str, ...], flag: str, secret: str) -> Shape:
    """A flag that gives a secret to one of these programs, and something else to others: `mysql -p`, `mkdir -p`."""
    name = "|".join(names)
    # Stopping at the program's next mention keeps the work linear.
    arguments = rf"(?:(?!{name}|&&|[|;]\s)[^\n`]|(?<=\\)\n){{0,500}}?"
    return Shape(names, rf"((?<![\w.-])(?:{name}){arguments}(?<=\s){flag}){NOT_A_REFERENCE}{secret}", needs=r"\s-")


def _is_a_value(match: re.Match[str]) -> bool:
    """Not a word about the secret, its name again (`password=db_password`) or a label ("Enter a password")."""
    value = value_of(match)
    names_it = rf"(?i:_?(?:[a-z]+[_ ])*(?:{SECRET_NAME}|pwd?|key|token)(?: [a-z]+)*[.:]?)"
    return not (is_ordinary(value) or compiled(names_it).fullmatch(value))


def _is_no_description(match: re.Match[str]) -> bool:
    value = value_of(match)
    return value in ("secret", "password") or not is_ordinary(value)


def _is_a_setting(match: re.Match[str]) -> bool:
    """In an error, the word after a colon is the cause: "cannot read password: timeout"."""
    in_an_error = r"(?i)\b(?:error|failed|cannot|could not|unable|invalid|bad|wrong|missing)\b[^\n]*\Z"
    if match[1].endswith(": ") and follows(in_an_error, match):
        return False
    return _is_a_value(match)


SHAPES = [
    Shape(
        ("-----begin ",),
        r"()-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,10}-----"
        r"(?:(?:(?!-----)[\s\S])*+-----END [A-Z ]{0,40}-----|(?:\s+[A-Za-z0-9+/=]{16,})*)",
    ),
    Shape(
        ("eyj",),
        r"(?<![A-Za-z0-9])()eyJ[A-Za-z0-9_-]{8,}+\.eyJ[A-Za-z0-9_-]{4,}+\.[A-Za-z0-9_-]{8,}",
        rules_out=r"(?<![A-Za-z0-9])eyJ[A-Za-z0-9_-]*",
    ),
    Shape(_TOKEN_STARTS, rf"(?<![A-Za-z0-9])()(?:{'|'.join(_TOKENS)})"),
    Shape(
        ("://",),
        rf"(://[^\s:/@]{{0,128}}:)(?!(?:\$[A-Za-z_]\w{{0,99}}|%s|%\w{{1,99}}%|\*{{1,99}}|[<{{\[][^\s@]{{0,99}}[>}}\]])@)"
        rf"{NOT_A_REFERENCE}[^\s/]{{1,256}}(?=@)",
        needs="@",
    ),
    Shape(
        ("bearer", "authorization:"),
        r"(\b[Bb]earer\s{1,4}|[Aa]uthorization: ?Basic )(?=[A-Za-z._~+/-]{0,200}[\d=])[A-Za-z0-9._~+/-]{16,}=*",
    ),
    Shape(
        _WEBHOOK_STARTS,
        rf"({'|'.join(_WEBHOOKS)})(?={_URL_PART}{{0,200}}\d){_URL_PART}{{13,}}+",
    ),
    Shape(
        ("accountkey=", "sharedaccesskey=", "sig=", "x-amz-signature=", "x-goog-signature="),
        r"((?i:accountkey|sharedaccesskey|(?<=[?&;])(?:sig|x-amz-signature|x-goog-signature))=)[\w%+/=-]{16,}+",
    ),
    # An environment variable's name, a connection string's field or a flag says enough, whatever the value is like.
    Shape(
        ("pass", "pw", "secret"),
        rf"((?:{_VARIABLE}{_SET_TO}|(?i:(?:(?<=;)|(?<=; ))(?:password|pwd))=(?!/)"
        rf"|(?<=-)(?:password|passphrase)=){_QUOTE}){NOT_A_REFERENCE}{_ANY_VALUE}",
        needs="[=:]",
    ),
    Shape(
        ("token", "access_", "app_", "encryption_", "license_", "master_", "private_", "signing_"),
        rf"({_KEY_VARIABLE}{_SET_TO}{_QUOTE}){NOT_A_REFERENCE}"
        rf"(?=[\w+/=:.-]{{12}})(?=[^\s\d]{{0,200}}+\d)(?=\d{{0,200}}+[^\s\d]){_ANY_VALUE}",
        needs="[=:]",
    ),
    _command(("curl",), rf"(?:-[a-zA-Z]{{0,4}}u ?|--user[ =]){_QUOTE}{_USER}", _IN_USER_FLAG),
    _command(("curl",), rf"(?:-U ?|--proxy-user[ =]){_QUOTE}{_USER}", _IN_USER_FLAG),
    _command(("curl",), rf"(?:-u ?|--user[ =]){_QUOTE}", r"""[\w-]{16,200}+(?=:(?:$|[\s"']))"""),  # a key as the user
    # With a space, `-p` makes mysql ask. It is also a port for docker, and the start of some of find's tests.
    _command(("mysql", "mariadb"), rf"-p(?!\d{{1,5}}:\d|(?:rint0?|erm|ath|rune)\b){_QUOTE}", _ARGUMENT),
    Shape(("sshpass",), rf"(sshpass {{1,4}}(?:-v )?-p ?{_QUOTE}){NOT_A_REFERENCE}{_NOT_PROSE}{_ARGUMENT}"),
    _command(
        ("docker login", "podman login", "az login", "mongosh", "mongodump", "mongorestore"),
        rf"(?:-p|--password) {_QUOTE}",
        _NOT_PROSE + _ARGUMENT,
    ),
    _command(("redis-cli",), rf"(?:-a|--pass) {_QUOTE}", _NOT_PROSE + _ARGUMENT),
    _command(("sqlcmd", "unzip"), rf"-P {_QUOTE}", _NOT_PROSE + _ARGUMENT),
    _command(("ldapsearch", "ldapadd", "ldapmodify"), rf"-w {_QUOTE}", _NOT_PROSE + _ARGUMENT),
    _command(("openssl",), rf"-pass(?:in|out)? {_QUOTE}pass:", _ARGUMENT),
    Shape(
        ("pass",),
        rf"((?<=--)(?:password|passphrase) {{1,4}}{_QUOTE}){NOT_A_REFERENCE}(?!-|\S{{200}}){_ARGUMENT}",
        needs="(?<=--)pass",
        accepts=_is_a_value,
    ),
    # YAML, where more words after the value would make it a description of the variable.
    Shape(
        ("pass", "pw", "secret"),
        rf"({_VARIABLE}:[ \t]{{1,4}})(?!\S{{200}}){NOT_A_REFERENCE}{_NO_USUAL_VALUE}{_NO_CALL}(?![|>][+-]?\s)"
        rf"""\S{{1,200}}?(?=[.,;)}}]{{0,3}}(?:{_LINE_END}|["'`]\B)|[.,;] | (?:and|but|then|in|\w{{1,60}}:) )""",
        needs=":",
        accepts=_is_no_description,
    ),
    # A quoted value, as in JSON. A quote before a space or a bracket closes a prompt: `input("Password: ")`.
    Shape(
        NAME_STARTS,
        rf"""({_ASSIGNED}["']){NOT_A_REFERENCE}{_NO_USUAL_VALUE}(?![\s,.;:+)\]}}\\]){_IN_QUOTES}""",
        needs=r"""[=:][ \t]{0,4}["']""",
        accepts=_is_a_value,
    ),
    # A line of a properties or YAML file. In code, a comma or a bracket would follow.
    Shape(
        ("pass", "pw", "secret", "api"),
        rf"({_NO_OTHER_MEANING}(?:(?i:{PASSWORD}|(?<=\w[_.-])secret|api[_-]?key)|{_SHORT_NAME})(?:(=)|: ))"
        rf"(?![=.:|>]|[^\s&]{{200}}){NOT_A_REFERENCE}{_NO_USUAL_VALUE}{_NO_CODE}"
        rf"{_UNQUOTED}{{0,200}}?(?![.:]){_UNQUOTED}(?=\.?{_LINE_END}|(?(2)(?:\.? |`\B|&[\w.-]{{1,40}}=)|(?!)))",
        needs="[=:]",
        accepts=_is_a_setting,
    ),
    # Elsewhere a named secret counts only with a digit or symbol in it, so that prose and code stay as written.
    Shape(
        NAME_STARTS,
        rf"""({_ASSIGNED}(["'])){NOT_A_REFERENCE}{_NO_PATH_OR_MEASURE}"""
        r"""(?=[^\s"']{0,200}[\d!@#+/^&])[^"'\n]{6,200}+(?=\2)""",
        needs=r"""[=:][ \t]{0,4}["']""",
    ),
    Shape(
        NAME_STARTS,
        rf"{_ASSIGNED_UNQUOTED}(?![(\[])",
        needs=r"[\d!@#+/^]",
        rules_out=_ASSIGNED_UNQUOTED,  # it ran into a bracket, so it is code
    ),
]
SECRET_FIELD = rf"{_NO_OTHER_MEANING}(?i:{SECRET_NAME})$"
"""A name in JSON whose value is a secret, unless it is a reference or a usual value."""
DOUBTFUL_FIELD = r"(?i:pass|pwd?|token|key)$"
"""One whose value is a secret if `name="value"` would be masked."""
