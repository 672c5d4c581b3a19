"""`diagnose schema`."""

from diagnose.commands.options import Json


def schema(as_json: Json = False) -> None:
    """Print the JSON Schema of the assessment."""
    from diagnose.render.output import emit_json
    from rules.assessment import IncidentAssessment

    emit_json(IncidentAssessment.model_json_schema(mode="serialization"))
