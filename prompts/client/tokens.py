"""Estimates token counts without the model's tokenizer, erring on the high side."""

from bisect import bisect_right
from itertools import accumulate
from math import ceil
from string import ascii_lowercase

_CHEAP = frozenset(ascii_lowercase + " ")
_CUT = " ... "


def estimate_tokens(text: str) -> int:
    """Return an upper estimate: one token for each byte, but 0.7 for a lower-case letter or a space.

    Prose takes about a third of this, and random letters about 0.6.
    """
    return ceil(sum(map(_cost, text)))


def truncate(text: str, tokens: int) -> str:
    """Return `text` with its middle cut out to fit, which keeps a stack trace's head and final cause."""
    if len(text) <= 2 * tokens and estimate_tokens(text) <= tokens:
        return text
    half = (tokens - len(_CUT)) // 2
    head, tail = _characters_that_fit(text[:tokens], half), _characters_that_fit(text[-tokens:][::-1], half)
    return f"{text[:head]}{_CUT}{text[len(text) - tail :]}"


def _characters_that_fit(text: str, tokens: int) -> int:
    return bisect_right(list(accumulate(map(_cost, text))), tokens)


def _cost(character: str) -> float:
    return 0.7 if character in _CHEAP else len(character.encode(errors="replace"))
