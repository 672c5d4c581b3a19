"""A stand-in for the Messages API on loopback, for the real SDK to talk to."""

import json
from contextlib import contextmanager

from tests.support.fake_http import Response, serve

HANG = Response(hang=True)


def prompt_of(request):
    """The system prompt, an empty line and the user's message."""
    body = request.json()
    system = body["system"] if isinstance(body["system"], str) else body["system"][0]["text"]
    return f"{system}\n\n{body['messages'][0]['content']}"


def events_of(request):
    """The log events that were sent, each with `id`, `service` and `text`."""
    return [json.loads(line) for line in request.json()["messages"][0]["content"].splitlines()]


def says(reply, stop_reason="end_turn", input_tokens=None):
    """An answer whose text is `reply`: a string, JSON, or a function from the request to either."""

    def answer(request):
        content = reply(request) if callable(reply) else reply
        text = content if isinstance(content, str) else json.dumps(content)
        read = len(request.body) // 4 if input_tokens is None else input_tokens
        return {
            "id": "msg_stand_in",
            "type": "message",
            "role": "assistant",
            "model": request.json()["model"],
            "content": [{"type": "text", "text": text}],
            "stop_reason": stop_reason,
            "usage": {"input_tokens": read, "output_tokens": len(text) // 4},
        }

    return answer


def findings(**fields):
    """A reply with a valid finding for each event that was sent. `fields` replace or add to its keys."""
    return lambda request: {
        "findings": [
            {
                "category": "database",
                "summary": f"Failure {number}",
                "event_ids": [event["id"]],
                **fields,
            }
            for number, event in enumerate(events_of(request), 1)
        ]
    }


def valid(**fields):
    return says(findings(**fields))


def error(status, headers=None):
    return Response({"type": "error", "error": {"type": "api_error", "message": "No"}}, status, headers or {})


@contextmanager
def fake_anthropic(*answers):
    """Gives `answers` in turn, and the last for ever; with none, `valid()`. Has `url` and `requests`."""
    answers = answers or (valid(),)

    def answer(request):
        turn = answers[min(len(server.requests), len(answers)) - 1]
        return turn(request) if callable(turn) else turn

    with serve(answer) as server:
        yield server
