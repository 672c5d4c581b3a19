"""Scripted models for `diagnose ask`, for the real SDK to talk to."""

import json
import re

from tests.support.fake_anthropic import fake_anthropic, says, valid

TOOL = "diagnose_service_incident"


def situation_of(request):
    """What the agent was shown, or None for a request to the log categorizer."""
    first = json.loads(request.json()["messages"][0]["content"].split("\n")[0])
    return first if "question" in first else None


def calls(service, start_time=None, tool=TOOL):
    return {"call": {"tool": tool, "service_id": service, "start_time": start_time}, "explanation": None}


def explains(service="checkout", action="rollback", text="Errors rose after v2 went out.", ids=("errors",)):
    explanation = {"service_id": service, "action": action, "text": text, "evidence_ids": list(ids)}
    return {"call": None, "explanation": explanation}


def behaves(situation):
    if not situation["results"]:
        time = re.search(r"\d{4}-\S+Z|\d+ minutes", situation["question"])
        return calls(situation["named_services"][0], time and time[0])
    assessment = situation["results"][0]["assessment"]
    return explains(
        assessment["service_id"],
        assessment["recommended_action"],
        assessment["summary"],
        list(assessment["evidence"])[:3],
    )


def scripted_agent(*turns):
    """Gives `turns` in order, and the last for ever. The log categorizer gets valid replies.

    A turn is a reply, a function from the situation to one, or a whole response such as `HANG`.
    """
    left = list(turns)

    def answer(request):
        situation = situation_of(request)
        if situation is None:
            return valid()(request)
        turn = left.pop(0) if len(left) > 1 else left[0]
        reply = turn(situation) if callable(turn) else turn
        return says(reply)(request) if isinstance(reply, dict | str) else reply

    return fake_anthropic(answer)


def environment(server):
    return {"ANTHROPIC_API_KEY": "made-up", "ANTHROPIC_BASE_URL": server.url}
