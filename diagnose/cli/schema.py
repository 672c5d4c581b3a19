"""`diagnose schema`: prints the assessment's JSON Schema."""

from diagnose.cli.options import Json


def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of the assessment."""
    from diagnose.report.output import emit_json
    from rules.domain.assessment import IncidentAssessment

    emit_json(IncidentAssessment.model_json_schema(mode="serialization"))
