import time

import pytest

from adapters.flags import unleash as adapter
from adapters.flags.unleash import Unleash
from adapters.source import SourceError
from rules.text.times import rfc3339
from tests.support.fake_http import serve
from tests.support.queries import START, query, read
from tests.support.unleash import FEATURES, TOKEN, unleash


@pytest.fixture(scope="module")
def server():
    with unleash() as started:
        yield started


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setenv("UNLEASH_TOKEN", TOKEN)


def read_from(server, service="checkout", **settings):
    return read(Unleash(url=server.url, timeout="60s", **settings), query(service, start=time.time()))


def only(user):
    return {"contextName": "userId", "operator": "IN", "values": [user]}


def states(result, flag):
    return [(change.old, change.new) for change in result.value if change.flag == flag]


def test_a_wider_rollout_reads_as_percentages(server):
    server.create_flag("wider", 10)
    changed = server.roll_out("wider", 100)
    result = read_from(server)
    assert states(result, "wider") == [("strategy absent", "10%"), ("off", "on"), ("10%", "100%")]
    assert (result.value[-1].time, result.value[-1].service, result.gap) == (changed, "", "")


def test_another_environment_is_left_out_but_events_without_one_are_kept(server):
    server.create_flag("trial", 10, "development")
    server.call("DELETE", f"{FEATURES}/trial")
    segment = server.call("POST", "/segments", {"name": "beta", "constraints": []})
    server.call("PUT", f"/segments/{segment['id']}", {"name": "beta", "constraints": [only("ann")]})
    result = read_from(server, project="default")
    assert states(result, "trial") == [("", "archived")]
    assert states(result, "segment:beta") == [("", "edited")]
    assert ("off", "on") in states(read_from(server, environment="development"), "trial")


def test_a_new_title_is_no_change_but_a_new_constraint_is(server):
    server.create_flag("narrow", 50)
    server.roll_out("narrow", 50, title="Half")
    server.call("POST", "/features/narrow/tags", {"type": "simple", "value": "shop"})
    for user in ("ann", "bob"):
        server.roll_out("narrow", 50, constraints=[only(user)])
    assert states(read_from(server), "narrow")[2:] == [
        ("50%", "50% of a chosen group"),
        ("50% of a chosen group", "50% of a chosen group (edited)"),
    ]


def test_switching_off_and_removing_a_strategy(server):
    server.create_flag("retired", 20)
    base = f"{FEATURES}/retired/environments/production"
    server.call("POST", f"{base}/off", {})
    server.call("DELETE", f"{base}/strategies/{server.call('GET', f'{base}/strategies')[0]['id']}")
    assert states(read_from(server), "retired")[2:] == [("on", "off"), ("20%", "strategy removed")]


def test_the_window_is_kept_though_the_search_takes_whole_days(server):
    server.create_flag("late", 10)
    changed = server.roll_out("late", 100)
    before_it = query(start=changed - 60.001, minutes=1)
    assert states(read(Unleash(url=server.url), before_it), "late")[-1] == ("off", "on")
    assert read(Unleash(url=server.url), query(start=changed + 4 * 3600)).value == ()


def test_patterns_tie_flags_to_the_service(server):
    server.create_flag("cart-coupons", 10)
    server.create_flag("search-typos", 10)
    result = read_from(server, "cart", flags=["{service}-*"])
    assert {(change.flag, change.service) for change in result.value if ":" not in change.flag} == {
        ("cart-coupons", "cart")
    }
    assert "left out" in result.note
    assert states(read_from(server, "*", flags=["{service}-*"]), "cart-coupons") == []


def test_every_page_is_read_or_the_part_covered_is_reported(server, monkeypatch):
    server.create_flag("paged", 10)
    server.roll_out("paged", 20)
    whole = read_from(server)
    monkeypatch.setattr(adapter, "PAGE", 2)
    assert read_from(server) == whole
    monkeypatch.setattr(adapter, "MAX_PAGES", 1)
    part = read_from(server)
    assert part.value == whole.value[-2:]
    assert f"changes before {rfc3339(part.value[0].time)} were not read" in part.gap


@pytest.mark.parametrize(
    ("settings", "hint"), [({"environment": "prod"}, "production"), ({"project": "defualt"}, "default")]
)
def test_a_misspelt_name_is_not_a_quiet_day(server, settings, hint):
    with pytest.raises(SourceError, match=f"did you mean {hint}"):
        read_from(server, **settings)


def test_without_a_token_the_message_names_the_variable(server, monkeypatch):
    monkeypatch.delenv("UNLEASH_TOKEN")
    with pytest.raises(SourceError, match=r"HTTP 401.*put a token in UNLEASH_TOKEN"):
        read_from(server)


def test_an_event_that_a_new_one_pushes_onto_the_next_page_counts_once():
    def event(number):
        kind = "feature-environment-enabled"
        return {"id": number, "type": kind, "createdAt": rfc3339(START + number), "featureName": f"f{number}"}

    def answer(request):
        if "environments" in request.path:
            return {"environments": [{"name": "production"}]}
        total, numbers = (3, [3, 2]) if request.params["offset"] == "0" else (4, [2, 1])
        return {"total": total, "events": [event(number) for number in numbers]}

    with serve(answer) as fake:
        assert [change.flag for change in read(Unleash(url=fake.url)).value] == ["f1", "f2", "f3"]
