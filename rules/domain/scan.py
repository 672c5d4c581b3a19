"""The result of a scan of all services."""

from pydantic import Field

from rules.domain.anomaly import AnomalyReport
from rules.domain.assessment import IncidentAssessment
from rules.domain.base import Frozen
from rules.domain.verdict import Action


class ScannedService(Frozen):
    """A service that has an anomaly."""

    service: str
    summary: str
    anomalies: tuple[AnomalyReport, ...] = Field(description="Worst first.")
    incident: int = Field(description="The same number for services that began together.")
    explained_by: str | None = Field(description="A dependency that began with it.")


class ScanResult(Frozen):
    services: tuple[ScannedService, ...] = Field(
        description="Those with an anomaly, the likely origin first."
    )
    assessment: IncidentAssessment | None = Field(description="Of the first of `services`.")
    summary: str
    scanned: int = Field(description="How many services were tested.")
    gaps: tuple[str, ...] = Field(description="What could not be read. With any, the rest may not be well.")

    @property
    def action(self) -> Action:
        """The assessment's. Without one, a hold if everything was read."""
        if self.assessment:
            return self.assessment.recommended_action
        return "escalate" if self.gaps else "hold"
