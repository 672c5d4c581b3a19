"""The verdict: a rollback or a hold if the rules show that it is earned, and else an escalation."""

from typing import NamedTuple

from rules.domain.verdict import Action, Check, CheckGroup, Reason
from rules.policy.facts import Facts
from rules.policy.rule import Rule, RuleResult
from rules.policy.rules.anomaly import ANOMALY, past_threshold
from rules.policy.rules.hold import HOLD, metrics_complete, objection
from rules.policy.rules.release import RELEASE, release_started
from rules.policy.rules.rival import RIVAL, other_sources_answered
from rules.policy.rules.rollback_target import ROLLBACK_TARGET, follows_deployment
from rules.policy.wording import describe_with_time

RULES = (*ANOMALY.rules, *ROLLBACK_TARGET.rules, *RIVAL.rules, *HOLD.rules, *RELEASE.rules)


class Verdict(NamedTuple):
    action: Action
    rollback_allowed: bool
    settled: bool
    reason: Reason
    summary: str
    remedy: str
    checks: tuple[Check, ...]


class _Results(dict[Rule, RuleResult]):
    def objections(self, group: CheckGroup) -> list[RuleResult]:
        return [result for rule, result in self.items() if rule.group == group and result.reason]

    def all_pass(self, group: CheckGroup) -> bool:
        return all(result.status == "pass" for rule, result in self.items() if rule.group == group)


def decide(facts: Facts) -> Verdict:
    results = _Results({rule: rule.check(facts) for rule in RULES})
    worst = facts.anomalies[0] if facts.anomalies else None
    is_grave = (
        bool(worst and worst.confirmed)
        and not results[metrics_complete].reason
        and not results.objections("anomaly")
    )
    allowed = is_grave and results.all_pass("rollback_target") and not (worst and worst.is_local)
    if worst and allowed and not results.objections("rival"):
        text = f"{describe_with_time(worst, facts.window.end)}, {results[follows_deployment].text}"
        action: Action = "rollback"
        decisive = RuleResult("pass", text, reason="bad_canary" if worst.old_version else "bad_deployment")
    elif is_grave or results.objections("hold"):
        action, decisive = (
            "escalate",
            _why_not_rollback(facts, results) if is_grave else _why_not_hold(facts, results),
        )
    else:
        action, decisive = "hold", _why_hold(results)
    assert decisive.reason
    checks = tuple(_check(rule, result, is_grave) for rule, result in results.items())
    return Verdict(
        action, allowed, decisive.settled, decisive.reason, _sentence(decisive.text), decisive.remedy, checks
    )


def _why_not_rollback(facts: Facts, results: _Results) -> RuleResult:
    """A rival cause comes first. An unknown migration is named only if it alone stands in the way."""
    worst = facts.anomalies[0]
    last = [results[other_sources_answered]]
    objections = [*results.objections("rival"), *results.objections("rollback_target")]
    first = min(objections, key=lambda one: (one.reason == "migration_unknown", one in last), default=None)
    if first is None or (
        worst.signal != "errors" and first.reason in ("no_related_deployment", "deployments_incomplete")
    ):
        own = objection(worst, facts)
        return own._replace(text=f"{own.text}, but {first.text}", remedy=first.remedy) if first else own
    return first._replace(text=f"{describe_with_time(worst, facts.window.end)}, but {first.text}")


def _why_not_hold(facts: Facts, results: _Results) -> RuleResult:
    """Missing metrics come first, then a release that failed, then the worst anomaly."""
    objections = results.objections("hold")
    if results[metrics_complete].reason:
        return results[metrics_complete]
    if results[release_started].reason == "release_failed":
        return results[release_started]
    if not facts.anomalies:
        return max(objections, key=lambda one: one.settled)
    first = objection(facts.anomalies[0], facts)
    if not first.settled:
        return next((one for one in objections if one.settled), first)
    if facts.timeline.related and results[follows_deployment].status == "pass":
        # More requests may yet make a rollback of it.
        may_grow = results[past_threshold].status == "pass"
        return first._replace(text=f"{first.text}, {results[follows_deployment].text}", settled=not may_grow)
    return first


def _why_hold(results: _Results) -> RuleResult:
    """What became of a rise in errors, if there was one."""
    objections = results.objections("anomaly")
    return objections[0]._replace(settled=True)


def _sentence(text: str) -> str:
    # An endpoint or a version at the start keeps its spelling.
    return (text[0].upper() + text[1:] if text.split()[0].rstrip(",").isalpha() else text) + "."


def _check(rule: Rule, result: RuleResult, about_rollback: bool) -> Check:
    guards_hold = rule.group == "hold"
    return Check(
        rule=rule.id,
        label=rule.label,
        group=rule.group,
        shown=guards_hold != about_rollback and (not rule.quiet or result.reason is not None),
        guards="hold" if guards_hold else "rollback",
        status=result.status,
        value=round(result.value, 4) if isinstance(result.value, float) else result.value,
        threshold=result.threshold,
        text=result.text,
    )
