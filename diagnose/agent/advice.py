"""Checks that the model's explanation agrees with the verdict.

It matches English phrases, so it can miss a contradiction. The verdict never depends on it.
"""

import re

from prompts.ask.reply import Explanation
from rules.domain.assessment import IncidentAssessment
from rules.domain.verdict import Action

_WORDS: dict[Action, str] = {
    "rollback": r"(?:roll(?:ing)?(?: [\w.-]+){0,3}?|be rolled)[ -]?back|revert(?:ing)?|be reverted|undo",
    "escalate": r"escalat(?:e|ing|ion)|be escalated",
    "hold": r"hold(?:ing)?|wait(?:ing)?|do(?:ing)? nothing|take no action|ignor(?:e|ing)|be ignored|leave it",
}
_FILLER = r"(?:(?:a|an|the|to|just|simply|still|now|really|probably|definitely|immediate(?:ly)?) )*"
_URGES = (
    r"(?:^|\b(?:can(?= be ignored)|should|must|needs?|ought|have to|had better|recommends?|advise|suggest|"
    r"consider|please|let's|i would|i'd|(?:best|better|safe|safest|time) to|"
    r"(?:verdict|action|answer|advice|recommendation|option|fix|step) is)(?: that)?(?: we| you)? )"
)
_FORBIDS = (
    r"\b(?:do not|don't|should not|shouldn't|must not|would not|wouldn't|never|avoid|against|instead of|"
    r"rather than|no (?:need|reason|point)(?: for| in)?|(?:not|not safe|unsafe|too early) to|no)"
    r"(?: need| recommend| advise| think (?:we|you) (?:should|need))? "
)
_PRAISE = r"(?:needed|necessary|required|recommended|advised|warranted|justified|(?:the )?(?:best|right))"
_DISMISSED = (
    rf"(?:(?:is not|isn't|not) (?:{_PRAISE}|safe|allowed)|is un(?:necessary|safe|warranted)|"
    r"(?:will not|won't|would not|wouldn't) (?:help|fix))"
)
_DESCRIBES = r" (?:is|was|would|will|cannot|can't|could|needs|requires|has|does|target|remains)\b"
_ALL_CLEAR = r"\bno (?:further )?action\b|\bnothing (?:to do|needs)\b"


def disagreement(explanation: Explanation, verdict: IncidentAssessment) -> str:
    """Return why the explanation must be dropped, or an empty string."""
    action = verdict.recommended_action
    if explanation.service_id.casefold() != verdict.service_id.casefold():
        return f"it is about another service than {verdict.service_id}"
    if explanation.action != action:
        return f"it states another action than {action}"
    return f"its wording goes against {action}" if contradicts(explanation.text, action) else ""


def contradicts(text: str, action: Action) -> bool:
    clauses = _clauses(text)
    others = [other for other in _WORDS if other != action]
    return (
        any(_opposes(clause, _WORDS[action]) for clause in clauses)
        or any(_urges(clause, _WORDS[other]) for clause in clauses for other in others)
        or (action != "hold" and any(re.search(_ALL_CLEAR, clause) for clause in clauses))
    )


def _clauses(text: str) -> list[str]:
    plain = text.lower().replace("\N{RIGHT SINGLE QUOTATION MARK}", "'").replace("*", "")
    breaks = r"[.,;:!?](?:\s|$)|\s[-–]\s|\N{EM DASH}|\b(?:so|but|then|therefore|and)\b"
    return [clause.strip() for clause in re.split(breaks, plain)]


def _urges(clause: str, words: str) -> bool:
    urged = rf"{_URGES}{_FILLER}(?:{words})\b(?!{_DESCRIBES})|\b(?:{words}) (?:is|would be) {_PRAISE}\b"
    return bool(re.search(urged, clause)) and not _opposes(clause, words)


def _opposes(clause: str, words: str) -> bool:
    return bool(re.search(rf"{_FORBIDS}{_FILLER}(?:{words})\b|\b(?:{words}) {_DISMISSED}\b", clause))
