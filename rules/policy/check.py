"""One rule of the policy, and how it came out."""

from typing import Literal, NamedTuple

from rules.domain.base import Frozen

Action = Literal["rollback", "hold", "escalate"]

Reason = Literal[
    # rollback
    "bad_deployment",
    "bad_canary",
    # escalate: a real rise, and no safe rollback
    "deployments_incomplete",
    "no_related_deployment",
    "no_rollback_target",
    "already_rolled_back",
    "migration_running",
    "migration_breaking",
    "migration_unknown",
    "flag_changed",
    "dependency_failing",
    "old_version_failing",
    "source_incomplete",
    # escalate: other trouble
    "metrics_incomplete",
    "not_recovered",
    "high_error_rate",
    "dead_endpoint",
    "traffic_vanished",
    "requests_rejected",
    "latency_regression",
    "too_early",
    "no_baseline",
    # hold
    "healthy",
    "recovered",
    "below_threshold",
    "too_few_events",
    "usual_noise",
    "traffic_mix",
]

Figure = float | str | None


class Check(Frozen):
    """A rule passes when it does not stand in the way of the action that it guards."""

    rule: str
    label: str = ""
    """A few words for the screen, true when it passes. Rules that share one are shown as one."""
    group: Literal["anomaly", "rollback_target", "rival", "hold"] = "hold"
    shown: bool = False
    """Whether it bears on this verdict, so that a short report shows its label."""
    guards: Literal["rollback", "hold"]
    status: Literal["pass", "fail", "unknown"]
    value: Figure
    threshold: Figure
    text: str


class RuleResult(NamedTuple):
    """What a rule found. Unless it passed, it names the reason that it would give the verdict."""

    status: Literal["pass", "fail", "unknown"]
    text: str
    value: Figure = None
    threshold: Figure = None
    reason: Reason | None = None
    remedy: str = ""
    """What would change the answer."""


def passed(text: str, value: Figure = None, threshold: Figure = None) -> RuleResult:
    return RuleResult("pass", text, value, threshold)


def failed(
    reason: Reason, text: str, remedy: str, value: Figure = None, threshold: Figure = None
) -> RuleResult:
    return RuleResult("fail", text, value, threshold, reason, remedy)


def unknown(reason: Reason, text: str, remedy: str, threshold: Figure = None) -> RuleResult:
    """It could not be told, and that stands in the way."""
    return RuleResult("unknown", text, None, threshold, reason, remedy)


def not_checked(text: str, threshold: Figure = None) -> RuleResult:
    """It could not be told, and another rule says whether that matters."""
    return RuleResult("unknown", text, None, threshold)
