"""Chooses the release whose commits are read, and adds the suspect commits to the assessment."""

from rules.analyze import Analysis
from rules.assess.exceptions import span_groups, unusual_in_spans
from rules.assess.items import affected_endpoints
from rules.cause.commits.question import CommitQuestion, errors_of
from rules.domain.assessment import IncidentAssessment
from rules.domain.commits import CommitReport
from rules.domain.results import value_of


def commit_question(analysis: Analysis) -> CommitQuestion | None:
    """The release and the errors to rank commits by. None for a hold, or without both versions."""
    facts, timeline = analysis.facts, analysis.facts.timeline
    if analysis.verdict.action == "hold" or not (timeline.related and timeline.target):
        return None
    window, logs = facts.window, value_of(analysis.evidence.logs)
    # An error counts as old if it came before the deployment, since a few may precede the measured onset.
    deployed = window.interval_of(timeline.related.time)
    own = [group for group in (logs.groups if logs else ()) if group.service == facts.service]
    own += span_groups(analysis)
    old = [group for group in own if group.counts and group.counts[0][0] < deployed]
    unusual = [item for item in analysis.unusual if item.group.service == facts.service]
    return CommitQuestion(
        service=facts.service,
        previous=timeline.target.version,
        current=timeline.related.version,
        errors=errors_of([*unusual_in_spans(analysis), *unusual], old),
        endpoints=tuple(affected_endpoints(facts)),
    )


def with_commits(assessment: IncidentAssessment, report: CommitReport) -> IncidentAssessment:
    """The assessment with its suspect commits. None is `likely` if something else explains the errors."""
    if assessment.recommended_action == "hold":
        return assessment
    suspects = report.suspect_commits
    if any(check.group == "rival" and check.status == "fail" for check in assessment.policy):
        suspects = tuple(one.model_copy(update={"confidence": "possible"}) for one in suspects)
    return assessment.model_copy(update={"suspect_commits": suspects, "release": report.release})
