"""Recognising credentials in text, so that they reach no store, log or error."""

from slots.common.credentials.masking import UnclearPassword, mask, mask_json, unclear_passwords
from slots.common.credentials.patterns import MASK

__all__ = ["MASK", "UnclearPassword", "mask", "mask_json", "unclear_passwords"]
