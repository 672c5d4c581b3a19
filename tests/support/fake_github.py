"""GitHub's Deployments API as its documentation describes it."""

import re
from urllib.parse import urlencode

from rules.text.times import rfc3339
from tests.support.fake_http import Response


class FakeGitHub:
    """An `answer` for `serve`, with the one repository `shop/checkout`."""

    def __init__(self):
        self.deployments = []
        self.statuses = {}

    def add(self, sha, created, *statuses, **fields):
        """`statuses` are pairs of a state and a time."""
        number = 2**40 + len(self.deployments)
        deployment = {
            "id": number,
            "sha": sha,
            "ref": "main",
            "task": "deploy",
            "environment": "production",
            "payload": {},
            "description": None,
            "creator": None,
            "created_at": rfc3339(created),
            "updated_at": rfc3339(max([created, *(time for _, time in statuses)])),
        }
        self.deployments.append(deployment | fields)
        self.deployments.sort(key=lambda each: each["created_at"], reverse=True)
        self.statuses[number] = [
            {"id": index, "state": state, "created_at": rfc3339(time), "description": "", "log_url": ""}
            for index, (state, time) in enumerate(statuses)
        ][::-1]
        return number

    def __call__(self, request):
        if request.path == "/repos/shop/checkout/deployments":
            filters = {key: request.params[key] for key in ("environment", "task") if key in request.params}
            return _page(request, [each for each in self.deployments if filters.items() <= each.items()])
        if found := re.fullmatch(r"/repos/shop/checkout/deployments/(\d+)/statuses", request.path):
            return _page(request, self.statuses[int(found[1])])
        return Response({"message": "Not Found"}, 404)


def _page(request, items):
    size, page = min(int(request.params.get("per_page", 30)), 100), int(request.params.get("page", 1))
    following = (
        f"http://{request.headers['Host']}{request.path}?{urlencode(request.params | {'page': page + 1})}"
    )
    headers = {"Link": f'<{following}>; rel="next"'} if page * size < len(items) else {}
    return Response(items[(page - 1) * size : page * size], headers=headers)
