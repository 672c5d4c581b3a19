"""What request counters and their labels are commonly called, and which of their values mean failure."""

from typing import Literal, NamedTuple

from adapters.metrics.promql import Matcher, Matchers

SERVICE_LABELS = ("job", "service", "service_name", "app", "application", "app_kubernetes_io_name")
# `endpoint` is last because the Prometheus Operator puts the name of the scraped port there.
ENDPOINT_LABELS = ("http_route", "route", "handler", "uri", "path", "exported_endpoint", "endpoint")
METHOD_LABELS = ("http_request_method", "http_method", "method")
VERSION_LABELS = ("service_version", "app_version", "app_kubernetes_io_version", "version")

PLACE_LABELS = {
    # The first that a series has counts: beside the others, `namespace` is that of a proxy or collector.
    "namespaces": (
        "destination_workload_namespace",
        "exported_namespace",
        "k8s_namespace_name",
        "kubernetes_namespace",
        "namespace",
    ),
    "service namespaces": ("service_namespace",),
    "clusters": ("k8s_cluster_name", "cluster", "cluster_name", "destination_cluster"),
    "environments": ("deployment_environment_name", "deployment_environment", "environment", "env", "stage"),
}

PROBES = (
    *("/health", "/health/*", "/healthz", "/healthcheck", "/api/health", "/livez", "/ready", "/readyz"),
    *("/ping", "/metrics", "/actuator/*", "grpc.health.*"),
)
"""Health checks and scrapes, which hardly ever fail and so dilute the error rate."""


class Rule(NamedTuple):
    """Requests whose labels meet all the matchers have this outcome. The first rule that fits decides."""

    outcome: Literal["errors", "rejected"]
    matchers: Matchers


class Status(NamedTuple):
    """A label that tells how a request ended. The other fields are regular expressions for its values."""

    label: str
    known: str
    """Without such a value the label means something else, as in `status="done"`."""
    errors: str
    rejected: str = ""

    def rules(self) -> list[Rule]:
        errors = Rule("errors", (Matcher(self.label, "=~", self.errors),))
        rejected = Rule("rejected", (Matcher(self.label, "=~", self.rejected),))
        return [errors, rejected] if self.rejected else [errors]


_HTTP = ("http_response_status_code", "http_status_code", "http_status", "response_code", "status_code")
# OpenTelemetry counts six gRPC codes as the server's fault. The rest, bar a cancellation, are its 4xx.
_GRPC_NUMBERS = (r"\d\d?", "2|4|12|13|14|15", "3|5|6|7|8|9|10|11|16")
_GRPC_NAMES = (
    "[A-Za-z_]+",
    "(?i)unknown|deadline_?exceeded|unimplemented|internal|unavailable|data_?loss",
    "(?i)invalid_?argument|not_?found|already_?exists|permission_?denied|resource_?exhausted"
    "|failed_?precondition|aborted|out_?of_?range|unauthenticated",
)
ERROR_TYPE = Status("error_type", ".+", ".+")
STATUSES = (
    Status("status_code", "STATUS_CODE_.+", "STATUS_CODE_ERROR"),
    Status("classification", "success|failure", "failure"),
    *(Status(label, r"[1-5](\d\d|xx|XX)", "5..", "4..") for label in (*_HTTP, "code", "status")),
    Status("outcome", "(CLIENT|SERVER)_ERROR", "SERVER_ERROR", "CLIENT_ERROR"),
    *(Status(label, *_GRPC_NUMBERS) for label in ("rpc_grpc_status_code", "grpc_response_status")),
    *(Status(label, *_GRPC_NAMES) for label in ("grpc_code", "rpc_response_status_code", "rpc_status_code")),
    ERROR_TYPE,
)


class Convention(NamedTuple):
    name: str
    metric: str
    latency: str = ""
    """A histogram or summary, without `_sum` or `_count`."""
    service_labels: tuple[str, ...] = SERVICE_LABELS
    endpoint_labels: tuple[str, ...] = ENDPOINT_LABELS
    method_labels: tuple[str, ...] = METHOD_LABELS
    version_labels: tuple[str, ...] = VERSION_LABELS
    only: Matchers = ()
    """What keeps a request from being counted twice, or at the caller's end."""
    implied: tuple[Status, ...] = ()
    """Statuses whose label is absent until a request fails."""
    errors: Matchers = ()
    """The user's own meaning of an error, in place of that of the statuses."""


def histogram(name: str, family: str) -> Convention:
    return Convention(name, f"{family}_count", family)


def _spans(name: str, metric: str, latency: str) -> Convention:
    served = (Matcher("span_kind", "=", "SPAN_KIND_SERVER"),)
    return Convention(name, metric, latency, ("service_name", "service"), ("span_name",), (), only=served)


def _rpc(convention: Convention, endpoint_label: str) -> Convention:
    return convention._replace(endpoint_labels=(endpoint_label,), method_labels=())


# Best first: a service's own count before that of a proxy, and both before spans, which may be sampled.
CONVENTIONS = (
    histogram("OpenTelemetry", "http_server_request_duration_seconds"),
    histogram("older OpenTelemetry", "http_server_duration_milliseconds"),
    histogram("Micrometer", "http_server_requests_seconds"),
    Convention("client library", "http_requests_total", "http_request_duration_seconds"),
    histogram("client library", "http_request_duration_seconds"),
    _rpc(Convention("gRPC", "grpc_server_handled_total", "grpc_server_handling_seconds"), "grpc_method"),
    _rpc(histogram("OpenTelemetry RPC", "rpc_server_call_duration_seconds"), "rpc_method")._replace(
        implied=(ERROR_TYPE,)
    ),
    _rpc(histogram("older OpenTelemetry RPC", "rpc_server_duration_milliseconds"), "rpc_method"),
    Convention(
        "Istio",
        "istio_requests_total",
        "istio_request_duration_milliseconds",
        service_labels=("destination_canonical_service", "destination_workload"),
        endpoint_labels=(),
        version_labels=("destination_version", "destination_canonical_revision"),
        only=(Matcher("reporter", "=", "destination"),),
    ),
    Convention(
        "Linkerd",
        "response_total",
        "response_latency_ms",
        service_labels=("deployment", "statefulset"),
        endpoint_labels=(),
        version_labels=(*VERSION_LABELS, "pod_template_hash"),
        only=(Matcher("direction", "=", "inbound"),),
    ),
    Convention(
        "ingress-nginx",
        "nginx_ingress_controller_requests",
        "nginx_ingress_controller_request_duration_seconds",
        service_labels=("exported_service", "service", "ingress"),
        endpoint_labels=("path",),
        version_labels=(),
    ),
    _spans("span metrics", "traces_span_metrics_calls_total", "traces_span_metrics_duration_milliseconds"),
    _spans("older span metrics", "calls_total", "duration_milliseconds"),
    _spans("Tempo", "traces_spanmetrics_calls_total", "traces_spanmetrics_latency"),
)


def convention_of(metric: str) -> Convention:
    """The convention that has this counter, or else the usual labels."""
    family = metric.removesuffix("_count") if metric.endswith("_count") else ""
    known = (convention for convention in CONVENTIONS if convention.metric == metric)
    return next(known, Convention("from the settings", metric, family))


def probe_labels(convention: Convention) -> list[str]:
    """The labels in which a health check may show, whichever of them the user splits by."""
    usual = convention_of(convention.metric).endpoint_labels
    return list(dict.fromkeys([*convention.endpoint_labels, *usual, "grpc_service", "rpc_service"]))


def milliseconds_per_unit(latency: str) -> float:
    return 1 if latency.endswith(("_milliseconds", "_ms")) else 1000
