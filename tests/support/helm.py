"""A real Helm, with a small chart, on the test cluster."""

import json
import os
import subprocess
from pathlib import Path

from tests.support.kubernetes import next_second
from tests.support.programs import program

CHART = Path(__file__).with_name("chart")


class HelmRelease:
    """The release `checkout`, whose Deployment is `checkout-web`."""

    def __init__(self, space, driver="secret"):
        self.space, self.driver = space, driver
        space.grant("operator", ["create", "update", "patch", "get", "list"], ["secrets", "configmaps"])

    def settings(self, user="operator"):
        return self.space.settings(user) | {"helm": str(program("helm")), "timeout": "2m"}

    def helm(self, *words, check=True):
        place = f"--namespace={self.space.name}", f"--kubeconfig={self.space.settings('admin')['kubeconfig']}"
        environment = os.environ | {"HELM_DRIVER": self.driver}
        done = subprocess.run(
            [program("helm"), *words, *place], capture_output=True, text=True, env=environment
        )
        assert not (check and done.returncode), done.stderr
        return done

    def upgrade(self, *options, ready=True, check=True, **values):
        """Installs the chart with these values in place of its own."""
        next_second()
        settings = [f"--set-json={key}={json.dumps(value)}" for key, value in values.items()]
        done = self.helm(
            "upgrade", "--install", "checkout", CHART, "--reset-values", *settings, *options, check=check
        )
        if check:
            self.space.settle("checkout-web", ready)
        # Helm stamps fractions of a second, so a direct change in the same second would seem to precede it.
        next_second()
        return done

    def state(self):
        """The image's tag, the ConfigMap's value and Helm's revision."""
        self.space.settle("checkout-web")
        revision = json.loads(self.helm("history", "checkout", "--output=json").stdout)[-1]["revision"]
        pool = self.space.get("configmaps/checkout-settings")["data"]["pool"]
        return self.space.image("checkout-web").rpartition(":")[2], pool, revision
