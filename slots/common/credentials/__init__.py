"""Recognising credentials in text, so that they reach no store, log or error."""

from slots.common.credentials.masking import (
    UnclearPassword,
    holds_secret,
    mask,
    mask_json,
    may_name_a_secret,
    unclear_passwords,
)
from slots.common.credentials.patterns import MASK

__all__ = ["MASK", "UnclearPassword", "holds_secret", "mask", "mask_json", "may_name_a_secret", "unclear_passwords"]
