"""The mistakes that a user can mend."""

from collections.abc import Sequence


class UserError(ValueError):
    """Bad input. The message names the cause and the remedy, and the command line exits with 2."""


def some(names: Sequence[object], most: int = 5) -> str:
    """The first few of `names`, for a message.

    >>> some("abcd", most=2)
    'a, b and 2 more'
    """
    shown = ", ".join(map(str, names[:most]))
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown
