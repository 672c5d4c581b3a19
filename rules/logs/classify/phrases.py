"""The phrases in a log event, in a form that ignores how each language spells them.

`ReadTimeout`, `read_timeout` and "read time-out" are one phrase, so a table of plain words does the work of
hundreds of regular expressions, with nothing to compile and nothing that a hostile line can make slow.
"""

import re

_MOST_WORDS = 6
_MOST_CHARACTERS = 4000

_WORD = r"[A-Z]+[0-9]*(?![a-z])|[A-Z]?[a-z0-9]+"
_CANNOT = r"(?i)\b(?:can ?not|can'?t|could ?not|couldn'?t|unable to|failed to|not able to)\b"
_STATUS = (
    r"(?i)(?:status(?:[ _]?code)?|\bcode|\bhttp(?:/[\d.]{1,3})?|error|response|returned|responded|received"
    r"|\bgot|answered|replied)(?: with| of| was| is)?\W{1,4}([45]\d\d)(?![\w.]\w| ?(?:ms|bytes|rows|items))"
)
_VARIABLE = r"\b[A-Z][A-Z0-9]{1,30}(?:_[A-Z0-9]{1,30}){1,8}\b"
_FRAME = (
    r"\bat (?:async |new )?[\w$.<>/\[\]`]{1,200} ?\([^()\n]{0,300}\)"
    r"|(?m:^(?:[ \t]{1,16}(?:at |from |File \"|/)|#\d{1,3} )[^\n]*)"
    r"|\n[^\s:]{1,300}\.rb:\d{1,9}:in [^\n]*"
)
_SAYS_NOTHING = (
    r"(?i)(?:time_?out|deadline)\w{0,12}\"?(?:=| ?: ?| is | set to )\"?(?:\d|false|none|null)"
    r"|\b(?:err|errors?|exception|failed|failures?|timed_out)\"?[=:] ?\"?(?:0\b|<?nil|null|none|false)"
    r"|\b(?:0|no|without) (?:errors?|failures?|failed|timeouts?)\b"
)


def phrases(listing: str) -> frozenset[str]:
    """The phrases of a comma-separated list. Each has at most six words, in lower case."""
    return frozenset("".join(listing.split()).split(","))


def phrases_in(text: str) -> set[str]:
    """Every short run of words in an event.

    An HTTP status also gives `status 503` and `status 5xx`, and a word LIKE_THIS gives `a variable name`.
    """
    if len(text) > _MOST_CHARACTERS:
        text = f"{text[: _MOST_CHARACTERS // 2]}\n{text[-_MOST_CHARACTERS // 2 :]}"
    text = re.sub(_CANNOT, "cannot", re.sub(_SAYS_NOTHING, " ", without_frames(text)))
    words = [word.lower() for word in re.findall(_WORD, text.replace("n't", " not"))]
    found = {f"status{form}" for code in re.findall(_STATUS, text) for form in (code, f"{code[0]}xx")}
    if re.search(_VARIABLE, text):
        found |= phrases("a variable name")
    runs = words
    for length in range(1, _MOST_WORDS + 1):
        found.update(runs)
        runs = [run + word for run, word in zip(runs, words[length:], strict=False)]
    return found


def without_frames(text: str) -> str:
    """An event without its stack frames, which name all the code that was running, whatever failed."""
    return re.sub(_FRAME, "", text)
