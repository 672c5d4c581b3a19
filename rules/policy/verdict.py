"""The policy: try rollback, then escalate, and hold only when nothing calls for a person."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from rules.domain.thresholds import Thresholds
from rules.measure.facts import Facts
from rules.policy import hold_rules, rise_rules, rollback_rules
from rules.policy.check import Action, Check, Reason, RuleResult
from rules.text.figures import against
from rules.text.times import clock

Rule = Callable[[Facts, Thresholds], RuleResult]

REAL_RISE: Sequence[Rule] = (
    rise_rules.past_threshold,
    rise_rules.enough_events,
    rise_rules.beyond_chance,
    rise_rules.beyond_bursts,
    rise_rules.same_traffic_mix,
    rise_rules.still_going_on,
)
SAFE_WAY_BACK: Sequence[Rule] = (
    rollback_rules.deployments_complete,
    rollback_rules.follows_deployment,
    rollback_rules.has_good_version,
    rollback_rules.no_migration,
)
NO_RIVAL_CAUSE: Sequence[Rule] = (
    rollback_rules.no_flag_change,
    rollback_rules.no_dependency_outage,
    rollback_rules.old_version_is_well,
    rollback_rules.other_sources_answered,
)
NO_TROUBLE: Sequence[Rule] = (
    hold_rules.traffic_flows,
    hold_rules.no_recent_rise,
    hold_rules.error_rate_is_low,
    hold_rules.no_dead_endpoint,
    hold_rules.requests_are_accepted,
    hold_rules.latency_is_usual,
    hold_rules.observed_long_enough,
    hold_rules.has_baseline,
)


class Verdict(NamedTuple):
    action: Action
    rollback_allowed: bool
    reason: Reason
    summary: str
    remedy: str
    checks: tuple[Check, ...]


def decide(facts: Facts, thresholds: Thresholds) -> Verdict:
    rollback = {rule: rule(facts, thresholds) for rule in (*REAL_RISE, *SAFE_WAY_BACK, *NO_RIVAL_CAUSE)}
    hold = {rule: rule(facts, thresholds) for rule in (hold_rules.metrics_complete, *NO_TROUBLE)}
    checks = (*_checks(rollback, "rollback"), *_checks(hold, "hold"))

    def objections(rules: Sequence[Rule]) -> list[RuleResult]:
        return [ruling for rule in rules if (ruling := (rollback | hold)[rule]).reason]

    blind = objections([hold_rules.metrics_complete])
    not_real, unsafe = objections(REAL_RISE), objections(SAFE_WAY_BACK)
    rivals, trouble = objections(NO_RIVAL_CAUSE), objections(NO_TROUBLE)
    allowed = not blind and all(rollback[rule].status == "pass" for rule in (*REAL_RISE, *SAFE_WAY_BACK))

    def because(action: Action, ruling: RuleResult, lead: str = "") -> Verdict:
        assert ruling.reason
        return Verdict(action, allowed, ruling.reason, _sentence(lead + ruling.text), ruling.remedy, checks)

    if allowed and not rivals:
        reason: Reason = "bad_canary" if facts.rise and facts.rise.versions else "bad_deployment"
        summary = f"{_the_rise(facts)}, {rollback[rollback_rules.follows_deployment].text}"
        return Verdict("rollback", allowed, reason, _sentence(summary), "", checks)
    if blind:
        return because("escalate", blind[0])
    if not not_real:
        return because("escalate", min(unsafe + rivals, key=_least_telling_last), f"{_the_rise(facts)}, but ")
    if not_real[0].reason == "too_early":
        return because("escalate", not_real[0], f"{_the_rise(facts)}, but ")
    if trouble:
        return because("escalate", trouble[0])
    return because("hold", not_real[0])


def _least_telling_last(ruling: RuleResult) -> int:
    """A cause tells more than the lack of one. An unknown migration is named only if it alone blocks."""
    ranks = {"flag_changed": 0, "dependency_failing": 0, "old_version_failing": 0, "source_incomplete": 2}
    return 3 if ruling.reason == "migration_unknown" else ranks.get(ruling.reason or "", 1)


def _the_rise(facts: Facts) -> str:
    rise = facts.rise
    assert rise
    since = f"since {clock(rise.spell.onset)} UTC"
    if rise.versions:
        new, old = rise.versions
        return f"errors of {new} are {against(rise.comparison, old)} {since}"
    return f"errors are {against(rise.comparison)} {since}"


def _sentence(text: str) -> str:
    # An endpoint at the start keeps its spelling.
    return (text[0].upper() + text[1:] if text.split()[0].rstrip(",").isalpha() else text) + "."


def _checks(rulings: dict[Rule, RuleResult], guards: Literal["rollback", "hold"]) -> list[Check]:
    return [
        Check(
            rule=rule.__name__,
            guards=guards,
            status=ruling.status,
            value=round(ruling.value, 4) if isinstance(ruling.value, float) else ruling.value,
            threshold=ruling.threshold,
            text=ruling.text,
        )
        for rule, ruling in rulings.items()
    ]
