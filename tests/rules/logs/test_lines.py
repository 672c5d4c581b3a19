import json
from datetime import UTC
from zoneinfo import ZoneInfo

import pytest

from rules.logs.classify.severity import is_problem
from rules.logs.group.collector import LogCollector
from rules.logs.log_format import LogFormat
from rules.logs.parse.lines import parse_line
from rules.logs.parse.stamps import Clock
from tests.support.log_lines import WINDOW, collector, group_log, groups_of
from tests.support.queries import START

TIME = START + 65
TEXT = "disk is slow"

# Each line was written at 2026-03-01 10:01:05 UTC, and says TEXT where it has `%`.
FORMATS = [
    ("error", "2026-03-01T10:01:05Z ERROR [worker-1] %"),
    ("info", "2026-03-01T12:01:05.123+02:00  INFO 7 --- [shop] [nio-80-exec-1] c.e.shop.Api     : %"),
    ("error", "2026-03-01 10:01:05.123 ERROR 1 --- [exec-1] o.a.c.c.C.[.[.[/].[servlet]    : %"),
    ("warning", "2026-03-01 10:01:05,123 [pool-1 thread 2] WARN  com.example.Api - %"),
    ("error", "2026-03-01 10:01:05,123 - shop.api - ERROR - %"),
    ("info", "2026-03-01 10:01:05.123 | INFO     | shop.api:handle:12 - %"),
    ("info", "2026-03-01 10:01:05.123 4242 INFO shop.api [req-1a2b 3c4d - - -] %"),
    ("info", "shop.log 2026-03-01 10:01:05.123 4242 INFO shop.api [-] %"),
    ("info", "26/03/01 10:01:05 INFO storage.Manager: %"),
    ("info", "260301 100105 17 INFO store.Node$Writer: %"),
    ("error", "[2026-03-01 10:01:05 +0000] [8] [ERROR] %"),
    ("error", "[2026-03-01 10:01:05,123] ERROR [Replica id=1] %"),
    ("warning", "[2026-03-01T10:01:05,123][WARN ][o.e.c.Monitor    ] [node-1] %"),
    ("error", "[2026-03-01 10:01:05] production.ERROR: %"),
    ("error", "E, [2026-03-01T10:01:05.123456 #42] ERROR -- : %"),
    ("fatal", "01-Mar-2026 10:01:05.123 FATAL [main] org.example.Server.start %"),
    ("error", "2026/03/01 10:01:05 [error] 29#29: *7 %"),
    ("error", "[Sun Mar 01 10:01:05.123456 2026] [proxy:error] [pid 12:tid 34] %"),
    ("error", "2026-03-01 10:01:05.123 UTC [77] ERROR:  %"),
    ("warning", "2026-03-01T10:01:05.123456Z 0 [Warning] [MY-010068] %"),
    ("warning", "1:M 01 Mar 2026 10:01:05.123 # %"),
    ("info", "2026-03-01 10:01:05.123 [info] <0.570.2> %"),
    ("error", "E0301 10:01:05.123456       1 sync.go:88] %"),
    ("error", "2026-03-01T10:01:05.123Z\terror\tapi/handler.go:12\t%"),
    ("warning", "2026-03-01T10:01:05.123456Z  WARN shop::api: %"),
    ("error", "[2026-03-01T10:01:05Z ERROR shop::api] %"),
    ("error", "2026-03-01 10:01:05.123 +00:00 [ERR] %"),
    ("error", "ERROR 2026-03-01 10:01:05,123 %"),
    ("info", "3/1/2026 10:01:05 AM [Information] %"),
    ("unknown", "2026/03/01 10:01:05 %"),
    ("unknown", "Mar  1 10:01:05 web-1 shop[812]: %"),
    ("unknown", "Mar  1 10:01:05 web-1 Shop Helper[812] (com.example): %"),
    ("unknown", "Mar  1 10:01:05 web-1 kernel: %"),
    ("unknown", "2026-03-01T10:01:05+0000 web-1 shop[812]: %"),
    ("unknown", "2026-03-01T10:01:05.000001+00:00 web-1 shop[812]: %"),
    ("unknown", "1772359265 relay-2 Mar 1 10:01:05 web-1/web-1 shop[812]: %"),
    ("error", "<11>Mar  1 10:01:05 web-1 shop: %"),
    ("warning", "<12>1 2026-03-01T10:01:05Z web-1 shop 812 - - %"),
    ("unknown", "20260301-10:01:05:123|Api|812|%"),
    ("unknown", "[03.01 10:01:05] shop.exe - %"),
    ("error", "\x1b[2m2026-03-01T10:01:05Z\x1b[0m \x1b[31mERROR\x1b[0m %"),
    ("error", 'time=2026-03-01T10:01:05Z level=error msg="%"'),
    ("warning", 'level=warn ts=2026-03-01T10:01:05.123Z msg="%"'),
    ("error", '{"time":"2026-03-01T10:01:05Z","level":"ERROR","msg":"%"}'),
    ("error", '{"level":50,"time":1772359265123,"pid":1,"msg":"%"}'),
    ("info", '{"level":"info","ts":1772359265.1234,"msg":"%"}'),
    ("warning", '{"@timestamp":"2026-03-01T10:01:05.123Z","log":{"level":"warn"},"message":"%"}'),
    ("error", '{"@t":"2026-03-01T10:01:05Z","@l":"Error","@m":"%"}'),
    ("info", '{"instant":{"epochSecond":1772359265,"nanoOfSecond":1},"level":"INFO","message":"%"}'),
    ("warning", '{"t":{"$date":"2026-03-01T10:01:05.123+00:00"},"s":"W","msg":"%"}'),
    ("error", '{"message":"%","severity":"ERROR","timestamp":"2026-03-01T10:01:05Z"}'),
    ("error", '2026-03-01T10:01:05.123456789Z {"level":"error","msg":"%"}'),
    ("error", "2026-03-01T10:01:05.123456789Z 2026-03-01 18:01:05 ERROR %"),
    ("error", "2026-03-01T10:01:05.123456789Z stderr F ERROR:shop.api:%"),
    ("error", "2026-03-01T10:01:05.123456789Z fail: Shop.Api[0] %"),
    ("error", "[pod/shop-1/app] 2026-03-01T10:01:05Z [ERROR] %"),
    ("error", "shop-1  | 2026-03-01 10:01:05 ERROR %"),
    ("error", '{"log":"ERROR %\\n","stream":"stderr","time":"2026-03-01T10:01:05.1Z"}'),
    # Zones, and other ways to write a time.
    ("error", "2026-03-01 11:01:05.123 CET [77] ERROR:  %"),
    ("error", "2026-03-01 07:01:05.123 -03 [77] ERROR:  %"),
    ("error", "2026-03-01 15:31:05 IST [77]: [2-1] user=shop,db=shop ERROR:  %"),
    ("error", "2026-03-01 04:01:05 CST ERROR %"),
    ("error", "2026-03-01 11:01:05.123 +0100 CET ERROR %"),
    ("error", "2026-03-01 12:01:05 GMT+2 ERROR %"),
    ("error", "[01-Mar-2026 11:01:05 Europe/Berlin] ERROR: %"),
    ("error", "Sun Mar  1 02:01:05 PST 2026 ERROR %"),
    ("unknown", "Sun Mar  1 10:01:05 2026 - %"),
    ("error", "March 1, 2026 10:01:05 AM ERROR %"),
    ("error", "10:01:05.123 [main] ERROR shop.Api - %"),
    ("error", "[10:01:05 ERR] %"),
    ("error", "01.03.2026 10:01:05 ERROR %"),
    ("error", "shop api ERROR 2026-03-01 10:01:05 %"),
    ("error", "shop-0 app E0301 10:01:05.123456       1 sync.go:88] %"),
    ("unknown", '{"time":"2026-03-01T10:01:05Z","priority":1,"msg":"%"}'),
    ("error", '{"logTime":"2026-03-01T10:01:05Z","severityNumber":17,"body":"%"}'),
    ("error", "10:01:05.123 [error] %"),
    ("error", "[10:01:05.123] ERROR (812): %"),
    ("error", '{"time":"10:01:05","level":"error","msg":"%"}'),
    # Levels.
    ("error", '{"time":"2026-03-01T10:01:05Z","level":{"label":"error","no":1},"msg":"%"}'),
    ("unknown", '{"time":"2026-03-01T10:01:05Z","level":1,"msg":"%"}'),
    ("fatal", '{"timestamp":1772359265,"level":2,"short_message":"%"}'),
    ("warning", '{"datetime":"2026-03-01T10:01:05Z","level":300,"level_name":"WARNING","message":"%"}'),
    ("warning", '{"created":1772359265.5,"levelno":30,"msg":"%"}'),
    # Wrappers, each around lines of several formats.
    *(
        ("error", wrapper.replace("@@", json.dumps(inner)).replace("$$", inner))
        for wrapper in (
            "shop      | $$",
            "shop_db.1.x7k@node | $$",
            "shop-5d8f7c9b6-x2k7q app $$",
            "prod shop-5d8f7c9b6-x2k7q app 2026-03-01T10:01:05.1Z $$",
            "shop-0 shop $$",
            "0|shop  | $$",
            "prod/shop-0[app]: $$",
            '2026-03-01T10:01:05Z {app="shop", pod="a b"}   $$',
            "2026-03-01T10:01:05+00:00 ecs/shop/0123456789abcdef0123 $$",
            "Mar  1 10:01:05 web-1 shop[812]: $$",
            "<14>Mar  1 10:01:05 web-1 shop: $$",
            "2026-03-01T10:01:05+0000 web-1 shop[812]: $$",
            "2026-03-01T10:01:05.1+00:00 app[web.1]: $$",
            "10:01:05 web.1  | $$",
            "1772359265000\t2026-03-01T10:01:05.000Z\t$$",
            '{"__REALTIME_TIMESTAMP":"1772359265000000","PRIORITY":"6","_TRANSPORT":"stdout","MESSAGE":@@}',
            '{"labels":{},"line":@@,"timestamp":"2026-03-01T10:01:05Z"}',
            '{"date":1772359265.1,"log":@@,"kubernetes":{"pod_name":"shop"}}',
        )
        for inner in (
            '{"level":"error","ts":1772359265.5,"msg":"%"}',
            'time=2026-03-01T10:01:05Z level=error msg="%"',
            "2026-03-01 10:01:05,123 ERROR [main] %",
        )
    ),
]


@pytest.mark.parametrize(("level", "layout"), FORMATS)
def test_time_level_and_message_are_found(level, layout):
    [group] = groups_of([layout.replace("%", TEXT)] * 3)
    assert (group.level, group.template, group.counts) == (level, TEXT, ((START + 60, 3),))
    assert (group.samples[0].time, group.samples[0].text) == (TIME, TEXT)


@pytest.mark.parametrize(
    "text",
    [
        "the lease ran out at 2026-03-01 10:01:05 and was renewed",
        "error reading the manifest",
        "I am ready",
        "Expires: 2031-01-01 00:00:00",
        "order 1772359265 shipped",
        "retrying after the ERROR above",
        "{not json",
        "DHCPACK to 00:11:43:e3:ba:c3",
        "size=3 colour=red",
    ],
)
def test_a_message_is_not_taken_for_a_header(text):
    line = parse_line(text)
    assert (line.message, line.level, line.stamp) == (text, "unknown", None)


@pytest.mark.parametrize(
    "message",
    [
        "[payments] failed to charge",
        "[Errno 111] Connection refused",
        "config.yaml not found",
        "timeout 00:00:30",
        "db.internal: connection refused",
        "stock.svc:8080 is down",
        "requests.exceptions.ReadTimeout: read timed out",
    ],
)
def test_the_subject_of_a_message_is_not_taken_for_a_logger(message):
    assert parse_line(f"2026-03-01 10:01:05 ERROR {message}").message == message


def test_an_access_log_keeps_its_method_and_status():
    line = '10.0.0.7 - - [01/Mar/2026:11:01:05 +0100] "GET /items/7 HTTP/1.1" 502 157 "-" "curl/8.1"'
    [group] = groups_of([line])
    assert group.samples[0].time == TIME
    assert group.template.startswith('"GET <*>" 502')


@pytest.mark.parametrize(
    "layout",
    [
        '10.0.0.{n} - - [01/Mar/2026:10:0{minute}:05 +0000] "GET /é HTTP/1.1" 200 {n}',
        '{{"msg":"é took {n} ms","id":"x{n}","time":"2026-03-01T10:0{minute}:05.{n}+00:00","n":"é"}}',
    ],
)
def test_the_time_is_found_wherever_the_numbers_before_it_push_it(layout):
    [group] = groups_of(layout.format(n=7**minute, minute=minute) for minute in range(10))
    assert group.counts == tuple((START + 60 * minute, 1) for minute in range(10))


def test_a_time_without_an_offset_is_in_the_given_zone():
    [group] = groups_of(["2026-03-01 19:01:05 INFO up"], zone=ZoneInfo("Asia/Tokyo"))
    assert group.samples[0].time == TIME


def test_the_same_clock_time_with_another_offset_is_another_time():
    [group] = groups_of(["2026-03-01T10:01:05+00:00 INFO up", "2026-03-01T10:01:05+01:00 INFO up"])
    assert group.counts == ((START - 3540, 1), (START + 60, 1))


def test_a_time_without_a_year_may_be_in_the_last_one():
    text = "Dec 31 23:59:59 web-1 shop[1]: up"
    new_year = 1_767_225_600
    assert Clock(UTC, near=new_year + 60).read(text, parse_line(text).stamp) == new_year - 1


@pytest.mark.parametrize("time", ["2026-13-45T10:01:05Z", "2026-03-01T10:01:05+99:00"])
def test_a_line_with_an_unusable_time_is_kept_as_untimed(time):
    [group] = groups_of([f"{time} ERROR boom"])
    assert (group.template, group.counts, group.untimed) == ("boom", (), 1)


def test_a_records_error_and_status_tell_its_kind_and_its_other_fields_do_not():
    record = {"msg": "call failed", "error": "refused", "http": {"status": 503}}
    [group] = groups_of([json.dumps(record | {"peer": peer}) for peer in ("stock", "prices")])
    assert group.template == "call failed: refused http.status=503"
    assert group.samples[0].text == "call failed: refused http.status=503 peer=stock"


def test_json_that_is_nested_too_deep_is_plain_text():
    [group] = groups_of(['{"a":' * 5000])
    assert group.untimed == 1


@pytest.mark.parametrize(
    "text",
    [
        "[worker 7|busy: 0] 10.0.0.7 () {3 vars} [Sun Mar  1 10:01:05 2026] gave up",
        "the disk is slow | 2026-03-01T10:01:05Z | web-1",
        "[ERROR] order 7 lost (2026-03-01T10:01:05Z)",
        "10:01AM ERR the disk is slow",
        "ERROR the disk is slow time=2026-03-01T10:01:05Z",
        'Started GET "/cart" for 10.0.0.7 at 2026-03-01 10:01:05 +0000',
    ],
)
def test_a_time_in_the_middle_of_a_line_is_read(text):
    [group] = groups_of([text] * 3)
    assert group.counts == ((START + 60, 3),)


def test_a_zone_of_several_meanings_is_a_gap_unless_the_users_zone_settles_it():
    lines = ["2026-03-01 04:01:05 CST ERROR boom", "2026-03-01 18:01:05 CST ERROR boom"]
    unsure, sure = collector(), collector(ZoneInfo("Asia/Shanghai"))
    for each in (unsure, sure):
        each.add_lines("shop", lines, "shop.log")
    assert "--timezone" in unsure.gap
    assert (sure.gap, sure.logs().groups[0].counts) == ("", ((START + 60, 1),))


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("INFO sync done: 12 sent, 0 failed, 0 errors", False),
        ("INFO sync done: 12 sent, 3 failed, 0 errors", True),
        ("INFO sync done: 12 sent, 10 failed, 0 errors", True),
        ("INFO Tests run: 9, Failures: 0, Errors: 0", False),
        ("INFO Tests run: 9, Failures: 0, Errors: 2", True),
        ("INFO sync done, failed=0 errors=0", False),
        ("INFO finished without errors", False),
        ("INFO 0 jobs failed", False),
        ("INFO worker 0 failed", True),
        ("INFO [gunicorn.error] Booting worker", False),
        ("INFO rotated error.log", False),
    ],
)
def test_a_count_of_no_failures_and_a_loggers_name_are_harmless(text, problem):
    harmless = ["INFO sync done: 12 sent, 0 failed, 0 errors", "INFO Tests run: 9, Failures: 0, Errors: 0"]
    logs, numbers = group_log([*harmless * 3, text])
    [group] = [group for group in logs.groups if 7 in numbers[group.id]]
    assert is_problem(group.level, group.template) is problem


def test_a_users_pattern_and_time_format_read_an_unknown_format():
    pattern = r"(?P<level>\w)~(?P<time>[^~]+)~"
    collecting = LogCollector(WINDOW, str, UTC, LogFormat(pattern=pattern, time_format="%d%m/%Hh%Mm%S"))
    collecting.add_lines(
        "shop", ["E~0103/10h01m05~boom", "\tat shop.Api.pay(Api.java:7)", "I~soon~up"], "log"
    )
    failure, untimed = collecting.logs().groups
    assert (failure.level, failure.counts, failure.exception.own_frame.line) == (
        "error",
        ((START + 60, 1),),
        7,
    )
    assert (untimed.untimed, collecting.gap) == (1, "times that do not fit log_format.time_format: 1")


def test_a_users_pattern_that_matches_nothing_is_a_gap():
    collecting = LogCollector(WINDOW, str, UTC, LogFormat(pattern="#(?P<message>.*)"))
    collecting.add_lines("shop", ["ERROR boom"], "log")
    assert "no line matches log_format.pattern" in collecting.gap


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pattern": "("}, "not a regular expression"),
        ({"pattern": "(.*)"}, "needs a named group"),
        ({"pattern": "(?P<time>.*)", "time_format": "%Q"}, "not a strptime format"),
        ({"pattern": "(?P<time>.*)", "time_format": "yyyy-MM-dd"}, "not a strptime format"),
    ],
)
def test_a_mistake_in_a_users_format_is_named(settings, cause):
    with pytest.raises(ValueError, match=cause):
        LogFormat(**settings)


@pytest.mark.parametrize("message", ["renewed:1772359265000 14", "OFFER to 00:11:43:e3:ba:c3 via eth1"])
def test_a_message_behind_syslogs_header_is_kept_whole(message):
    assert parse_line(f"Mar  1 10:01:05 web-1 shop[812]: {message}").message == message
