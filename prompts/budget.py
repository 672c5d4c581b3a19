"""Counting tokens without the model's tokenizer, erring on the high side."""

from bisect import bisect_right
from itertools import accumulate
from math import ceil
from string import ascii_lowercase

_CHEAP = frozenset(ascii_lowercase + " ")
_CUT = " ... "


def most_tokens(text: str) -> int:
    """A token for each byte, which no tokenizer exceeds, except 0.7 for a small letter or a space.

    Prose takes about a third of this, and random small letters about 0.6.
    """
    return ceil(sum(map(_cost, text)))


def within(text: str, tokens: int) -> str:
    """`text` cut in the middle to fit: a stack trace tells most in its head and its final cause."""
    if len(text) <= 2 * tokens and most_tokens(text) <= tokens:
        return text
    half = (tokens - len(_CUT)) // 2
    head, tail = _fitting(text[:tokens], half), _fitting(text[-tokens:][::-1], half)
    return f"{text[:head]}{_CUT}{text[len(text) - tail :]}"


def _fitting(text: str, tokens: int) -> int:
    return bisect_right(list(accumulate(map(_cost, text))), tokens)


def _cost(character: str) -> float:
    return 0.7 if character in _CHEAP else len(character.encode(errors="replace"))
