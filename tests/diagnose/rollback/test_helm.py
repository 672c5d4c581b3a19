"""The commands against a real Helm and a real API server. The metrics are synthetic."""

import asyncio
import math
import time

import pytest
import tomli_w

from adapters.rollback.executor import ExecutionError, NotAuthorizedError
from adapters.rollback.kubernetes import KubernetesRollback
from diagnose.config.loader import load_config
from diagnose.pipeline.services import list_services
from rules.text.times import rfc3339
from tests.support.cli import diagnose
from tests.support.helm import HelmRelease
from tests.support.kubernetes import rollback_in


@pytest.fixture
def release(cluster):
    release = HelmRelease(cluster.namespace())
    release.upgrade()
    return release


def run(release, method, argument, **settings):
    return asyncio.run(getattr(KubernetesRollback(**release.settings() | settings), method)(argument))


def test_a_bad_upgrade_is_diagnosed_rolled_back_once_and_upgraded_again(release, tmp_path):
    release.upgrade(pool="tiny")
    onset = math.ceil(time.time())
    rows = (f"{onset + n * 60},checkout,1000,{60 if n >= 0 else 2}\n" for n in range(-120, 10))
    (tmp_path / "metrics.csv").write_text("time,service,requests,errors\n" + "".join(rows))
    settings = {
        "from": ".",
        "deadline": "2m",
        "policy": {"min_observation": "100ms"},  # The first release serves for a second only.
        "deployments": {"backend": "kubernetes", **release.settings()},
        "rollback": {"backend": "kubernetes", "timeout": "2m"},
    }
    (tmp_path / "diagnose.toml").write_text(tomli_w.dumps(settings))
    options = "--config", tmp_path / "diagnose.toml", "--json"

    listing = asyncio.run(list_services(load_config(tmp_path / "diagnose.toml").for_service("*")))
    assert listing.services == {"checkout": ["metrics", "deployments"]}
    assert diagnose("doctor", "checkout", *options).json["checks"]["rollback"]["status"] == "ok"

    assessed = diagnose(
        "incident", "checkout", "--start-time", rfc3339(onset), "--end-time", rfc3339(onset + 600), *options
    )
    assert assessed.status == 10, assessed.out + assessed.err
    assert " rollback checkout 1 --namespace=" in assessed.json["next_steps"][-1]
    assert "ConfigMap/checkout-settings.pool" in assessed.out
    assert "made-up" not in assessed.out

    run_id = assessed.json["run_id"]
    dry = diagnose("rollback", run_id, "--dry-run", *options)
    assert (dry.status, release.state()) == (0, ("v1", "tiny", 2)), dry.out
    for executed in (True, False):
        done = diagnose("rollback", run_id, "--approve", run_id, *options)
        assert (done.status, done.json["executed"], release.state()) == (0, executed, ("v1", "large", 3)), (
            done.out
        )

    release.upgrade(tag="v2", pool="medium")
    assert release.state() == ("v2", "medium", 4)


def test_helms_history_shows_whether_it_happened_and_a_second_try_is_refused(cluster):
    release = HelmRelease(cluster.namespace(), driver="configmap")
    release.upgrade(workerTag="7")
    release.upgrade(tag="v2", workerTag="8")
    rollback = rollback_in(release.space, user="operator")
    assert "also changes Deployment/mailer" in run(release, "dry_run", rollback)
    assert run(release, "happened", rollback) is False
    run(release, "execute", rollback)
    assert run(release, "happened", rollback) is True
    with pytest.raises(ExecutionError, match="changed since it was assessed"):
        run(release, "execute", rollback)
    assert release.state() == ("v1", "large", 3)


def test_a_dry_run_finds_what_would_stop_helm(release, tmp_path):
    release.upgrade(tag="v2", pool="tiny")
    rollback = rollback_in(release.space)
    with pytest.raises(ExecutionError, match="is it installed"):
        run(release, "dry_run", rollback, helm=str(tmp_path / "helm"))
    with pytest.raises(NotAuthorizedError, match="does not let reader patch"):
        run(release, "dry_run", rollback, **release.settings("reader"))
    release.space.patch("configmaps/checkout-settings", {"data": {"pool": "edited"}})
    with pytest.raises(ExecutionError, match="conflict"):
        run(release, "dry_run", rollback)
    release.space.forbid("secrets")
    with pytest.raises(ExecutionError, match="its history was not read"):
        run(release, "execute", rollback, **release.settings("reader"))
    with pytest.raises(ExecutionError, match="was not assessed from the history"):
        run(release, "execute", rollback_in(release.space))
    assert release.state() == ("v2", "edited", 2)


def test_without_server_side_apply_a_dry_run_checks_the_right_to_each_changed_kind(cluster):
    release = HelmRelease(cluster.namespace())
    release.upgrade("--server-side=false")
    release.upgrade("--server-side=false", pool="tiny")
    rollback = rollback_in(release.space)
    assert "back to revision 1 (v1)" in run(release, "dry_run", rollback)
    release.space.patch(
        "roles/operator-create", [{"op": "replace", "path": "/rules/0/resources", "value": ["secrets"]}]
    )
    with pytest.raises(ExecutionError, match="does not let you patch configmap"):
        run(release, "dry_run", rollback)
