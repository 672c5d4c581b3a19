"""Reads the start time in a question, and writes it as `--start-time` takes it."""

import re

_NUMBERS = dict(
    zip("one two three four five six seven eight nine ten eleven twelve".split(), range(1, 13), strict=True)  # noqa: SIM905
)
_NUMBERS |= {"thirteen": 13, "fourteen": 14, "fifteen": 15, "sixteen": 16, "seventeen": 17, "eighteen": 18}
_NUMBERS |= {"nineteen": 19, "twenty": 20, "thirty": 30, "forty": 40, "fifty": 50, "sixty": 60, "ninety": 90}
_NUMBER = "|".join(_NUMBERS)
_UNIT_NAME = r"(?:seconds?|secs?|minutes?|mins?|hours?|hrs?|days?)"
_IDIOMS = (
    (r"(?<![a-z])([ap])\.m\b\.?", r"\1m"),
    (
        r"\b(?:a )?(?:(?:few|several) (?:min|sec|moment)\w*|moments?(?= ago)|quarter (?:of an )?hour)",
        "15 minutes",
    ),
    (r"\bhalf(?: an |[ -])hour\b", "30 minutes"),
    (r"\b(?:a )?couple (?:of )?", "2 "),
    (rf"\ban? (?={_UNIT_NAME}\b)|(?<=[lp]ast )(?=(?:minute|hour|day)\b)", "1 "),
    (rf"(\d) and a half ({_UNIT_NAME})", r"\1.5 \2"),
    (rf"(\d) ({_UNIT_NAME}) and a half", r"\1.5 \2"),
    (rf"({_UNIT_NAME}),? and (?=\d)", r"\1 "),
    (r"\b(?:noon|midday)\b", "12:00"),
    (r"\bmidnight\b", "00:00"),
    (r"\b(\d\d?)\.(\d\d) ?(?=[ap]m\b)", r"\1:\2"),
)

_AMOUNT = rf"(?<![\w.,/-])(?:\d{{1,6}}(?:\.\d\d?)? ?(?:{_UNIT_NAME}|[mhd])(?![a-z]) ?){{1,2}}"
_ROUGHLY = r"(?:(?:about|around|roughly|over|nearly|almost|like|at least|more than|the) |~){0,2}"
_DURATION = re.compile(
    rf"({_AMOUNT})(?:or so )?(?:ago|back|now)\b|\b(?:last|past|previous|for|since|been) {_ROUGHLY}({_AMOUNT})"
)
_TIMESTAMP = re.compile(
    r"\b\d{4}-\d\d-\d\d[t ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?(?: ?(?:z|utc)\b|[+-]\d\d:?\d\d)?"
)
_CLOCK = re.compile(
    r"(?<![\w:.])(?P<hour>[01]?\d|2[0-3])(?P<rest>:[0-5]\d(?::[0-5]\d)?)?(?P<oclock> o'?clock)?"
    r"(?: ?(?P<half>[ap]m))?(?P<zone> ?(?:z|utc|gmt)|\+\d\d:?\d\d)?(?![\w:]|\.\d)"
)
_DAY = re.compile(r"\b(?:yesterday|today|(?:mon|tues|wednes|thurs|fri|satur|sun)day)\b")
_PART_OF_DAY = re.compile(
    r"\b(?:(?:this|last|the|all|\w+day) (morning|afternoon|evening|night)|(?:to|over)(night))\b"
)
_STARTS = {"morning": "00:00", "afternoon": "12:00", "evening": "17:00", "night": "18:00"}
"""The earliest that someone might mean, since a start that is too late would miss the rise."""

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|june?|july?|aug(?:ust)?|sep(?:t|tember)?"
    r"|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_CHANGES_A_TIME = re.compile(
    rf"\b(?:{_MONTH}|may)\.? \d\d?(?:st|nd|rd|th)?\b|\b\d\d?(?:st|nd|rd|th)? (?:of )?{_MONTH}\b"
    r"|\b\d{4}-\d\d-\d\d\b"
    r"|\b(?:on|since) (?:the \d\d?(?:st|nd|rd|th)|\d\d?/\d\d?|\d\d?\.\d\d?\.\d{4})\b"
    r"|\b(?:day|night) before\b|\btomorrow\b|\b(?:last|past|this|all|the) week(?:end)?\b(?!')"
    r"|\b(?:half|quarter) (?:past|to) \d\d?|\b\d\d? (?:\w+ )?(?:past|to|before) \d\d? ?[ap]m\b"
    r"|(?:\d:\d\d|\d ?[ap]m) \(?(?:[ecmp][sd]?t|[cew]es?t|[bijk]st"
    r"|ae[sd]t|sgt|hkt|nz[sd]t|msk|(?:utc|gmt)[+-]\d+"
    r"|pacific|eastern|central|mountain|(?!local|my|our|the|that|this)\w+ time)\b"
    r"|\d(?:[-–]| or | to )\d+ ?(?:\w+ ago|[ap]m\b)"
)
"""Dates, zones and ranges. With one of these, the clock time or duration beside it would be misread."""
_SOME_TIME = re.compile(
    r"(?:\S+ ){0,2}\bago\b|\bo'?clock\b|\b(?:lunch(?:time)?|breakfast|dinner|teatime|dawn)\b"
    r"|\bearlier\b(?! (?:today|this|version|release|revision|build|deploy|1\b))"
    rf"|\b(?:last|past|for|all) (?:\S+ ){{0,3}}?(?:{_UNIT_NAME}|weeks?|months?|while)\b|\bsince {_MONTH}\b"
    r"|\b(?:at|since(?! \d\d?\.\d)|around) (?:\d\d?(?:[.h:]\d\d)?|[012]\d[0-5]\d|1\d{9})h?"
    r"(?=[?!,.]?(?:$| (?:and|or|so|but|should|is|what|we|utc|yesterday|today|on)\b)|[?!,.] )"
)


class UnreadableTimeError(ValueError):
    """The question says when, but not in a way that can be read safely."""

    def __init__(self, words: str) -> None:
        super().__init__(
            f'cannot read the time "{words.strip()}"; write it like 20 minutes ago, 9am or yesterday 18:00'
        )


def start_time_in(question: str) -> str | None:
    """Return the start time, or None if the question gives none. Raises `UnreadableTimeError`."""
    text = _in_digits(question)
    if timestamp := _TIMESTAMP.search(text):
        return timestamp[0].upper()
    if unsupported := _CHANGES_A_TIME.search(text):
        raise UnreadableTimeError(unsupported[0])
    duration, clock = _DURATION.search(text), _clock_in(text)
    if duration and clock and "day" in duration[0]:
        raise UnreadableTimeError(f"{duration[0]} at {clock[0]}")
    if duration and not (clock and clock.start() < duration.start()):
        return (duration[1] or duration[2]).strip()
    if clock:
        return _day_and_time(text, clock)
    if vague := _SOME_TIME.search(text):
        raise UnreadableTimeError(vague[0])
    return _day_and_time(text, None)


def _in_digits(question: str) -> str:
    text = " ".join(question.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").split())
    text = re.sub(
        rf"\b({_NUMBER})(?:(?<=ty)[ -]({_NUMBER}))?\b",
        lambda words: str(_NUMBERS[words[1]] + _NUMBERS.get(words[2], 0)),
        text,
    )
    for idiom, plain in _IDIOMS:
        text = re.sub(idiom, plain, text)
    return text


def _clock_in(text: str) -> re.Match[str] | None:
    """A bare number is an hour only in words like `at 9 this morning`."""
    for clock in _CLOCK.finditer(text):
        is_hour = re.search(r"\b(?:at|since|around|about) $", text[: clock.start()]) and _PART_OF_DAY.search(
            text
        )
        if clock["rest"] or clock["half"] or clock["zone"] or is_hour:
            return clock
    return None


def _day_and_time(text: str, clock: re.Match[str] | None) -> str | None:
    day = named[0] if (named := _DAY.search(text)) else ""
    part = (words[1] or words[2]) if (words := _PART_OF_DAY.search(text)) else ""
    if clock is None and not (day or part):
        return None
    time = _on_24_hours(clock, part) if clock else _STARTS.get(part, "00:00")
    if not day and re.search(r"\b(?:last (?:night|evening)|overnight|all night)\b", text) and time >= "12":
        day = "yesterday"
    return f"{day.replace('today', '')} {time}".strip()


def _on_24_hours(clock: re.Match[str], part: str) -> str:
    hour = int(clock["hour"])
    if clock["half"]:
        hour = hour if hour > 12 else hour % 12 + (12 if clock["half"] == "pm" else 0)
    elif part in ("afternoon", "evening") or (part == "night" and hour >= 6):
        hour += 12 if hour < 12 else 0
    zone = (clock["zone"] or "").upper().replace("GMT", "UTC")
    return f"{hour:02}{clock['rest'] or ':00'}{zone}"
