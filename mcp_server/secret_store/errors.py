"""Why a secret cannot be read or stored."""


class SecretError(Exception):
    """Whole sentences that name the cause and the fix, and never a value."""


class NoKeychainError(SecretError):
    """This environment has no keychain. One that is locked, or does not answer, is another matter."""


class LockedKeychainError(SecretError):
    """It answered at once, so another may still be asked."""


class EarlierValueLeftError(SecretError):
    """A value was stored, but the one that it replaces could not be deleted from the keychain."""
