"""How requests ended, read from the status labels of their series."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from adapters.metrics.prometheus.promql import Matcher, Matchers, RawLabels, written

RequestOutcome = Literal["succeeded", "errors", "rejected"]

_NO_VALUE = ("none", "None", "null", "false")


class StatusLabel(NamedTuple):
    """A label that tells how a request ended. The other fields are regular expressions for its values."""

    label: str
    succeeded: str
    errors: str
    rejected: str = ""

    def outcome(self, labels: RawLabels) -> RequestOutcome | None:
        value = labels.get(self.label, "")
        if value in _NO_VALUE:
            value = ""
        patterns: dict[RequestOutcome, str] = {
            "succeeded": self.succeeded,
            "errors": self.errors,
            "rejected": self.rejected,
        }
        return next((key for key, each in patterns.items() if each and re.fullmatch(each, value)), None)


HTTP = (r"[123](\d\d|xx|XX)", "5..", "4..")
# OpenTelemetry counts six gRPC codes as the server's fault. The rest are its 4xx.
GRPC_NUMBERS = ("0", "2|4|12|13|14|15", "1|3|5|6|7|8|9|10|11|16")
GRPC_NAMES = (
    "(?i)ok",
    "(?i)unknown|deadline_?exceeded|unimplemented|internal|unavailable|data_?loss",
    "(?i)cancell?ed|invalid_?argument|not_?found|already_?exists|permission_?denied|resource_?exhausted"
    "|failed_?precondition|aborted|out_?of_?range|unauthenticated",
)
_HTTP_LABELS = (
    *("http_response_status_code", "http_status_code", "http_status", "response_code"),
    *("envoy_response_code", "status_code", "statusCode", "code", "status"),
)
_GRPC_LABELS = ("grpc_code", "grpc_status", "rpc_response_status_code", "rpc_status_code")

# The first that shows a failure decides, so a 404 with an exception is rejected, and a 200 with one an error.
STATUSES = (
    StatusLabel("status_code", "STATUS_CODE_(UNSET|OK)", "STATUS_CODE_ERROR"),
    StatusLabel("classification", "success", "failure"),
    *(StatusLabel(label, *HTTP) for label in _HTTP_LABELS),
    StatusLabel("envoy_response_code_class", "[123]", "5", "4"),
    StatusLabel("outcome", "SUCCESS|REDIRECTION|INFORMATIONAL", "SERVER_ERROR", "CLIENT_ERROR"),
    *(StatusLabel(label, *GRPC_NUMBERS) for label in ("rpc_grpc_status_code", "grpc_response_status")),
    *(StatusLabel(label, *GRPC_NAMES) for label in _GRPC_LABELS),
    StatusLabel("error_type", "", ".+"),
    StatusLabel("exception", "", ".+"),
    StatusLabel("error", "", "(?i)true|.*(exception|error|timeout).*"),
)


@dataclass(frozen=True)
class Outcomes:
    """How to read one counter's statuses."""

    statuses: tuple[StatusLabel, ...]
    errors: Matchers = ()
    """The user's own meaning of an error, in place of that of the statuses."""

    @classmethod
    def find(
        cls, rows: Sequence[RawLabels], implied: Iterable[StatusLabel], errors: Matchers
    ) -> "Outcomes | None":
        """None if the errors in these series cannot be told from their successes."""
        used = [each for each in STATUSES if any(map(each.outcome, _distinct(rows, each.label)))]
        statuses = (*used, *implied)
        if errors:
            return None if absent_labels(errors, rows) else cls(statuses, errors)
        # A label that only failures have makes every other request a success.
        if statuses and not any(each.succeeded for each in statuses):
            statuses += tuple(StatusLabel(each.label, "^$", "") for each in statuses)
        return cls(statuses) if statuses else None

    @property
    def labels(self) -> tuple[str, ...]:
        return (*(each.label for each in self.statuses), *(each.label for each in self.errors))

    @property
    def counts_rejected(self) -> bool:
        return any(each.rejected for each in self.statuses)

    def of(self, labels: RawLabels) -> RequestOutcome:
        """A request whose status is absent or unknown is rejected: it is not known to have succeeded."""
        if self.errors and all(each.holds(labels) for each in self.errors):
            return "errors"
        outcomes = [outcome for each in self.statuses if (outcome := each.outcome(labels))]
        failure = next((outcome for outcome in outcomes if outcome != "succeeded"), None)
        if self.errors:
            return "rejected" if failure == "rejected" else "succeeded"
        return failure or ("succeeded" if outcomes else "rejected")

    def lacks_status(self, labels: RawLabels) -> bool:
        return not any(label in labels for label in self.labels) and self.of(labels) == "rejected"

    def __str__(self) -> str:
        found = (str(Matcher(each.label, "=~", each.errors)) for each in self.statuses if each.errors)
        return written(self.errors) or " or ".join(dict.fromkeys(found))


def absent_labels(errors: Matchers, rows: Sequence[RawLabels]) -> list[str]:
    present = {label for row in rows for label in row} | {"error_type"}
    return [matcher.label for matcher in errors if matcher.label not in present]


def _distinct(rows: Sequence[RawLabels], label: str) -> list[RawLabels]:
    return [{label: value} for value in {row[label] for row in rows if label in row}]
