"""Values as the text of a table's cell, which a spreadsheet never runs as a formula."""

import math
import re
from datetime import datetime, time

import numpy as np

# Apostrophes in front count too, so that taking one off always gives the original back.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?(e[+-]?[0-9]+)?")


def as_text(value: object) -> str:
    """
    >>> [as_text(value) for value in (None, True, 101.0, 1 / 3, "007")]
    ['', 'true', '101', '0.333333', '007']
    """
    if value is None or type(value).__name__ == "NAType":  # The blank of pandas, which is slow to import.
        return ""
    if isinstance(value, bool | np.bool_):
        return "true" if value else "false"
    if isinstance(value, float | np.floating):
        return f"{value:.6g}" if math.isfinite(value) else ""
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def escape(text: str) -> str:
    return f"'{text}" if _is_formula(text) else text


def unescape(text: str) -> str:
    return text[1:] if text.startswith("'") and _is_formula(text[1:]) else text


def _is_formula(text: str) -> bool:
    return bool(_FORMULA.match(text)) and not _NEGATIVE_NUMBER.fullmatch(text)
