"""The call graph as a tree, with the suspects marked."""

from diagnose.report.view.model import CallNode
from rules.domain.assessment import IncidentAssessment


def callers(a: IncidentAssessment) -> tuple[CallNode, ...]:
    return tuple(CallNode(one.caller, _rank(a, one.caller)) for one in a.calls if one.callee == a.service_id)


def call_tree(a: IncidentAssessment) -> CallNode:
    """Return the service with all that it calls. A service that is reached twice appears once."""
    placed = {a.service_id}

    def node(service: str) -> CallNode:
        callees = [one.callee for one in a.calls if one.caller == service and one.callee not in placed]
        placed.update(callees)
        return CallNode(service, _rank(a, service), tuple(map(node, callees)))

    return node(a.service_id)


def _rank(a: IncidentAssessment, service: str) -> int | None:
    return next((rank for rank, one in enumerate(a.suspects, 1) if one.service == service), None)
