"""Recognising credentials in text, so that they reach no store, log or error."""

from slots.common.credentials.masking import (
    UnclearPassword,
    mask,
    mask_json,
    spans,
    unclear_passwords,
)
from slots.common.credentials.mentions import may_give_a_password, speaks_of_passwords
from slots.common.credentials.odd_words import mask_odd_words, very_odd_words
from slots.common.credentials.patterns import MASK
from slots.common.credentials.unclear import may_be_the_password

__all__ = [
    "MASK",
    "UnclearPassword",
    "mask",
    "mask_json",
    "mask_odd_words",
    "may_be_the_password",
    "may_give_a_password",
    "spans",
    "speaks_of_passwords",
    "unclear_passwords",
    "very_odd_words",
]
