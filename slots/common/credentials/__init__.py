"""Recognising credentials in text, so that they reach no store, log or error."""

from slots.common.credentials.masking import (
    UnclearPassword,
    holds_secret,
    mask,
    mask_json,
    may_name_a_secret,
    unclear_passwords,
)
from slots.common.credentials.mentions import mask_mentions
from slots.common.credentials.patterns import MASK
from slots.common.credentials.unclear import may_be_the_password

__all__ = [
    "MASK",
    "UnclearPassword",
    "holds_secret",
    "mask",
    "mask_json",
    "mask_mentions",
    "may_be_the_password",
    "may_name_a_secret",
    "unclear_passwords",
]
