"""The offsets that abbreviations of time zones stand for."""

from datetime import timedelta, timezone

_BY_HOURS = {
    -10: "HST",
    -9: "AKST",
    -8: "PST AKDT",
    -7: "PDT MST",
    -6: "CST MDT",
    -5: "EST CDT COT PET",
    -4: "EDT AST CLT",
    -3.5: "NST",
    -3: "ADT ART BRT CLST",
    -2.5: "NDT",
    0: "UTC GMT WET",
    1: "CET MEZ BST WEST WAT IST",
    2: "CEST MESZ EET SAST CAT IST",
    3: "EEST MSK EAT TRT IDT AST",
    4: "GST",
    5: "PKT",
    5.5: "IST",
    7: "WIB ICT",
    8: "CST HKT SGT MYT PHT AWST WITA",
    9: "JST KST WIT",
    9.5: "ACST",
    10: "AEST",
    10.5: "ACDT",
    11: "AEDT",
    12: "NZST",
    13: "NZDT",
}
ABBREVIATIONS = frozenset(" ".join(_BY_HOURS.values()).split())


def zones_named(abbreviation: str) -> list[timezone]:
    """Every offset that it may mean: `CET` has one, `CST` two, and an unknown name none."""
    return [
        timezone(timedelta(hours=hours))
        for hours, names in _BY_HOURS.items()
        if abbreviation in names.split()
    ]
