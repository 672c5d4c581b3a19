"""The settings that the sources of metrics and of deployments share."""

from typing import Annotated, ClassVar, Generic

from pydantic import AfterValidator, Field

from adapters.metrics.prometheus import promql
from adapters.source import T
from adapters.transport.http.source import HttpSource

MatcherText = Annotated[str, AfterValidator(lambda text: promql.written(promql.parse_matchers(text)))]


class PrometheusServer(HttpSource[T], Generic[T]):
    token_variable: ClassVar[str] = "PROMETHEUS_TOKEN"

    service: str = Field("{service}", min_length=1)
    """The service's name in the labels."""
    selector: MatcherText = ""
    tenant: str = ""

    @property
    def matchers(self) -> promql.Matchers:
        return promql.parse_matchers(self.selector)

    def backend_headers(self) -> dict[str, str]:
        return dict.fromkeys(["X-Scope-OrgID", "THANOS-TENANT"], self.tenant) if self.tenant else {}
