"""What code can read in a question by itself: the services that it names, and a time."""

import re
from collections.abc import Sequence

from diagnose.errors import SettingsError

LONGEST = 2000
_MOST_WORDS = 5
_UNIT = r"(?:minutes?|mins?|m|hours?|hrs?|h|days?|d)"
_AMOUNT = rf"(?:(?:\d{{1,6}}(?:\.\d)? ?{_UNIT} ?){{1,2}})"
_TIMES = (
    r"\b(\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?: ?(?:z|utc)\b|[+-]\d\d:?\d\d)?)",
    r"(?<![\w:.])((?:[01]?\d|2[0-3]):[0-5]\d(?::[0-5]\d)?(?: ?[ap]m\b)?(?: ?(?:z|utc)\b)?)(?![\d:])",
    rf"\b({_AMOUNT})ago\b",
    rf"\b(?:last|past|for) ({_AMOUNT})\b",
)


def checked(question: str) -> str:
    if not question.strip():
        raise SettingsError('ask something, as in: diagnose ask "Checkout errors rose. Should we roll back?"')
    if len(question) > LONGEST:
        raise SettingsError(f"the question has over {LONGEST:,} characters; for a log, use diagnose logs")
    # An argument can hold bytes that are no text.
    return question.encode(errors="replace").decode()


def services_in(question: str, known: Sequence[str]) -> list[str]:
    """In the question's order. `cart service` names `cartservice`; `cart-api` and `/cart` name no `cart`."""
    words = re.findall(r"\w+(?:[-.]\w+)*", re.sub(r"(?<!\w)/\S+", " ", question.casefold()))
    spellings = {_letters(name): name for name in reversed(known)}
    exact = {name.casefold(): name for name in known}
    found, place = [], 0
    while place < len(words):
        phrases = (words[place : place + length] for length in range(_MOST_WORDS, 0, -1))
        longest = next((one for one in phrases if _letters("".join(one)) in spellings), [])
        if longest:
            found.append(exact.get(" ".join(longest)) or spellings[_letters("".join(longest))])
        place += len(longest) or 1
    return list(dict.fromkeys(found))


def time_in(question: str) -> str | None:
    """As `--start-time` takes it."""
    words = re.sub(r"(?i)\bhalf an hour\b", "30m", question)
    words = re.sub(r"(?i)\b(?:an|one|(?<=[lp]ast)) ?hour\b", " 1h", words)
    words = " ".join(words.split())
    return next((match[1].strip() for form in _TIMES if (match := re.search(form, words, re.I))), None)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]+", "", name.casefold())
