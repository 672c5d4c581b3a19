"""Every weight of the ranking. A suspect's score is the sum of weight × size over its indications.

A size is a natural logarithm where it can be: 0.7 is twice as bad as before, 2.3 is ten times.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

IndicationKind = Literal[
    "errors",
    "latency",
    "outage",
    "resources",
    "leak",
    "canary",
    "release",
    "neighbour_release",
    "flag",
    "crash",
    "own_log_errors",
    "named_in_logs",
    "cannot_start",
    "empty_log",
    "stopped_line",
    "failing_calls",
    "slow_calls",
    "changed_calls",
]
Weights = Mapping[IndicationKind, float]

WEIGHTS: Weights = {
    "errors": 1.0,
    "latency": 1.0,
    "outage": 1.5,
    "resources": 1.0,
    "leak": 2.0,
    "canary": 1.0,
    "release": 1.0,
    "neighbour_release": 1.0,
    "flag": 1.5,
    "crash": 2.0,
    "own_log_errors": 1.0,
    "named_in_logs": 1.0,
    "cannot_start": 3.0,
    "empty_log": 1.0,
    "stopped_line": 2.5,
    "failing_calls": 1.0,
    "slow_calls": 2.0,
    "changed_calls": 1.5,
}


class Discounts(NamedTuple):
    """The share of its size that an indication keeps in each situation."""

    explained_by_callee: float = 0.15
    """A callee accounts for all of the service's symptoms."""
    too_small_for_caller: float = 0.3
    """An anomaly accounts for none of the symptoms of the services above it."""
    little_traffic: float = 0.4
    """A callee serves very few requests. Among many such services, some always look odd."""
    began_earlier: float = 0.4
    """An anomaly is clearly older than the incident."""
    not_in_graph: float = 0.9
    """Nothing says whether the service that was asked about depends on this one."""
    not_in_graph_or_past: float = 0.7
    """The same, and the logs have no past to show that its symptoms is new."""
    unrelated: float = 0.2
    """The call graph says that it does not."""
    release_elsewhere: float = 0.5
    """Another service's release. Something is always being released somewhere."""
    old_version_fails_too: float = 0.2
    indirect_neighbour: float = 0.6
    """A release in a service that exchanges data with the failing one, and is not its callee."""
    answers_well: float = 0.2
    """Errors name a service that metrics or traces show to be well."""
    misspelt_host: float = 2.5
    """More than 1: a host that is one letter off a service's name is the caller's own mistake."""
    guessed_callee: float = 0.85
    """Errors do not name the service, but only its port or a word of its name."""
    unknown_host: float = 0.7
    """Errors name a host that is no known service."""
    uncorroborated: float = 0.2
    """A callee has no telemetry, and its only accuser has just changed."""
    warning: float = 0.15
    no_level: float = 0.5
    """Log events that speak of a failure, and have no level."""
    no_baseline: float = 0.5
    """Errors in a log that does not reach back before the incident."""
    stopped_early: float = 0.2
    """Errors that stopped long before the end, in logs so short that they may be those of a start-up."""
    ended: float = 0.85
    """The same in logs that reach back before the incident."""


DISCOUNTS = Discounts()

HALF_EXPLAINED = 1.5
"""An indication of this size against another service explains half of a service's symptoms."""
MIN_SCORE = 0.15
"""A weaker indication is left out."""
MIN_SCORE_IF_WELL = 0.8
"""If the service that was asked about seems healthy, a suspect needs this much, not counting its changes."""
