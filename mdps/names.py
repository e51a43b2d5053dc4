"""The `NAME:key=value,key=value` syntax that gives a problem its parameters."""

import ast
import re
from collections.abc import Mapping
from typing import Any

from mdps.errors import InputError

_KEY = r"\s*[A-Za-z_][\w-]*\s*="
_WORDS = {"true": True, "false": False, "none": None}


def split_options(text: str) -> tuple[str, dict[str, Any]]:
    """The name and its options. The name may itself hold a colon, as Gymnasium's `module:ID` does."""
    name, *listed = re.split(rf":(?={_KEY})", text, maxsplit=1)
    options = {}
    for item in re.split(rf",(?={_KEY})", listed[0].rstrip(", ")) if listed else []:
        key, _, value = (part.strip() for part in item.partition("="))
        key = key.replace("-", "_")
        if key in options:
            raise InputError(f"{text}: {key} is given twice")
        options[key] = _value(value)
    return name.strip(), options


def join_options(name: str, options: Mapping[str, Any]) -> str:
    """The text that `split_options` reads back."""
    texts = {key: str(v) if _value(str(v)) == v else repr(v) for key, v in options.items()}
    listed = ",".join(f"{key}={text}" for key, text in texts.items())
    return f"{name}:{listed}" if listed else name


def _value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if fraction := re.fullmatch(r"(-?\d{1,18})/([1-9]\d{0,18})", text):
        return int(fraction[1]) / int(fraction[2])
    if re.fullmatch(r"\d{1,3}e\d{1,2}", text):
        return int(float(text))
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return text
