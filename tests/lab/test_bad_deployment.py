"""One bad deployment in the running lab, as the installed command sees it from its first moment on."""

import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from evals.lab.lab import open_lab
from evals.lab.repository import GUILTY_SUBJECT
from tests.support.programs import program


@pytest.fixture(scope="module")
def incident(tmp_path_factory):
    program("prometheus")
    with open_lab(tmp_path_factory.mktemp("lab")) as lab, ThreadPoolExecutor() as gates:
        lab.deploy("coupon-bug")
        hasty = gates.submit(lab.gate)
        patient = gates.submit(lab.gate, "--wait", "2m")
        settled = lab.wait_for_requests(320).diagnose("--json")
        screen = lab.diagnose().stdout
        gated = {"hasty": hasty.result(), "patient": patient.result()}
        return SimpleNamespace(lab=lab, settled=settled, screen=screen, **gated)


def test_it_says_rollback_and_names_the_deployment_and_the_endpoint(incident):
    assert incident.settled.returncode == 10, incident.settled
    assessment = json.loads(incident.settled.stdout)
    assert assessment["recommended_action"] == "rollback"
    assert assessment["related_deployment_id"] == incident.lab.deployments[-1]["id"]
    assert assessment["rollback_target"] == "v2.40.0"
    assert assessment["affected_endpoints"] == ["POST /pay"]
    assert assessment["log_findings"][0]["category"] == "application"


def test_it_names_the_exception_the_line_and_the_one_commit_of_five(incident):
    assessment = json.loads(incident.settled.stdout)
    guilty, *others = assessment["suspect_commits"]
    assert (guilty["subject"], guilty["confidence"]) == (f"{GUILTY_SUBJECT} (#414)", "likely")
    assert guilty["locations"] == ["shop/totals.py:5"]
    assert {other["confidence"] for other in others} <= {"possible"}
    assert assessment["release"]["commit_count"] == 5
    assert "shop/totals.py:5 in discount" in assessment["log_findings"][0]["summary"]


def test_one_screen_shows_the_exception_the_line_and_the_commit(incident):
    lines = incident.screen.splitlines()
    assert len(lines) <= 24, incident.screen
    assert max(map(len, lines)) <= 80, incident.screen
    for text in (
        "TypeError: 'NoneType' object is not subscriptable",
        "totals.py:5 in discount",
        GUILTY_SUBJECT,
    ):
        assert text in incident.screen


def test_a_gate_started_with_the_deployment_does_not_pass(incident):
    assert incident.hasty.returncode in (10, 11), incident.hasty


def test_a_gate_that_waits_does_not_pass_either(incident):
    assert incident.patient.returncode in (10, 11), incident.patient


def test_the_evidence_has_stack_traces_and_no_path_of_this_machine(incident):
    log = (incident.lab.folder / "evidence" / "logs" / "checkout.v2.41.0.log").read_text()
    assert 'File "shop/checkout.py"' in log
    assert 'File "/' not in log
