"""Whether a named value of an entry is a secret. A stored value is masked everywhere, so a false hit does harm too."""

import os
import re

from mcp_server.config.secrets import evident_secrets, holds_secret, may_be_ordinary, words_of
from slots.common import credentials

_PASSWORD_WORD = re.compile(
    r"(?!bypass|compass|hotkey|monkey).*(pass(word|wd|phrase|code)?|pwd|secret|token|key)|pw|pat"
)
_DOUBTFUL_WORD = re.compile(
    r".*(auth|passwords|secrets|tokens|keys)|pats|authorization|credentials?|creds?|cookies?|bearer|jwt|assertion"
    r"|signature|sig"
)
_NAMES_NO_SECRET = re.compile(
    r"(?:^|_)(ids?|ur[li]|host|domain|endpoint|server|user|(user)?name|e?mail|mode|method|type|provider|region|scopes?"
    r"|path|file|dir|project|ref|tenant|workspace|org|sha|version|flow|audience|issuer|realm|algorithm|prefix|env"
    r"|storage|policy|limit|ttl|location|format|strategy|source|field"
    r"|(project|space|partition|sort|primary|foreign|row|cache|issue|routing|object|public|file)_keys?)$"
)
_PATH = re.compile(r"(?:~|\.{0,2}|[A-Za-z]:)[/\\][^\n=?]*")
_FILE_NAME = re.compile(r"[\w./\\-]+\.(json|pem|key|p12|pfx|crt|ya?ml|toml|txt|env)")
_IDENTIFIER = re.compile(r"[a-z]{1,15}([_-][a-z]{1,15})?|[A-Z]{1,15}(_[A-Z]{1,15})?")
_PLACEHOLDER = re.compile(
    r"(?i)(bearer )?(<[^<>]*>|your[\W_][a-z_ -]*|[a-z_ -]*[\W_]here|change_?me|x{3,}|\.{3}"
    r"|dummy|empty|lm-studio|none|not[_-]needed|ollama|placeholder|unused)"
)
_PASSWORD_IS_THE_USER = re.compile(r"://([^\s:/@]+):\1@")
_MYSQL_ADDRESS = re.compile(r"[\w.-]+:\S+@(tcp|unix)\(")


def is_secret(name: str, text: str, bare_text: str) -> bool:
    """`bare_text` is without any `${NAME}`, which a server may fill in itself where its client does not."""
    words = words_of(name)  # whole words, since `KEYSPACE`, `AUTHOR` and `TOKENIZER` name no secret
    ends_like_a_password = bool(words and _PASSWORD_WORD.fullmatch(words[-1]))
    if _PATH.fullmatch(text) and (not ends_like_a_password or os.path.lexists(text) or re.search(r"[.~\\]", text)):
        return False
    if (
        _FILE_NAME.fullmatch(text)
        or _PLACEHOLDER.fullmatch(text)
        or (may_be_ordinary(text) and not ends_like_a_password)
    ):
        return False
    if _NAMES_NO_SECRET.search("_".join(words)):
        if not re.search(r"[:=]", text):  # an id looks random too
            return bool(credentials.mask(text)[1])
    elif _is_named_so(words, text, ends_like_a_password) and holds_secret({"env": {"secret": text.lstrip("/")}}):
        return True
    text, bare_text = (_PASSWORD_IS_THE_USER.sub("://", each) for each in (text, bare_text))
    return holds_secret({"args": [text]}) or bool(evident_secrets([("", bare_text)]) or _MYSQL_ADDRESS.match(text))


def _is_named_so(words: list[str], text: str, ends_like_a_password: bool) -> bool:
    if "://" in text and not ends_like_a_password:
        return False
    if any(map(_PASSWORD_WORD.fullmatch, words)):
        return True
    return any(map(_DOUBTFUL_WORD.fullmatch, words)) and not _IDENTIFIER.fullmatch(text)
