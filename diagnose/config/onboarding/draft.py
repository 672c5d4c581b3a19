"""The text of a first settings file. Only the TOML library writes outside text, and none is in a comment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name

import tomli_w

from adapters.deployments.kubernetes import ANNOTATION
from diagnose.config.backends import BACKENDS
from diagnose.config.file import RawConfig
from rules.domain.results import ROLES, Role

_HEADING = """\
# Settings for diagnose. After a change, run `diagnose trust` and `diagnose doctor`.
# Keep secrets out of this file: tokens come from the environment."""

_HINTS = {
    ("metrics", "prometheus"): ("selector", """'namespace="prod"'  # if it holds several environments"""),
    ("deployments", "kubernetes"): ("context", '"production"  # by default, the current one'),
    ("deployments", "github"): ("environment", '"production"'),
    ("deployments", "argocd"): ("application", '"{service}"'),
    ("migrations", "git"): ("version_pattern", '"^([0-9a-f]+)-"  # finds the commit in an image tag'),
    ("flags", "unleash"): ("flags", '["{service}-*"]  # by default, any flag can be a rival cause'),
    ("flags", "launchdarkly"): ("flags", '["{service}-*"]  # by default, any flag can be a rival cause'),
    ("logs", "opensearch"): ("index", '"logs-*"  # by default, all'),
    ("logs", "elasticsearch"): ("index", '"logs-*"  # by default, all'),
}
"""For each backend, the key that is most often needed next."""


@dataclass(frozen=True)
class Draft:
    tables: RawConfig
    services: Mapping[str, Sequence[Role]]
    """Each with the sources that know it."""
    without_database: Sequence[str] = ()
    annotated: bool = False

    @property
    def migration_unknown(self) -> list[str]:
        """The services for which nothing was said about migrations."""
        covered = self.annotated or "migrations" in self.tables
        return [] if covered else [name for name in self.services if name not in self.without_database]

    @property
    def token_variables(self) -> list[str]:
        variables = (_token_variable(name, self.tables[name]) for name in ROLES if name in self.tables)
        return list(filter(None, variables))

    def text(self) -> str:
        top = {key: value for key, value in self.tables.items() if key not in BACKENDS}
        parts = [
            [_HEADING],
            [*filter(None, [_toml(top)]), *self._unused()],
            *(_section(name, self.tables[name]) for name in BACKENDS if name in self.tables),
            self._rollback(),
            self._about_migrations(),
            *(self._service(name) for name in self.services),
        ]
        return "\n\n".join(filter(None, map("\n".join, parts))) + "\n"

    def _unused(self) -> Iterator[str]:
        # Metrics and deployments are never worth doing without, and a folder may supply anything.
        absent = ", ".join(f'"{role}"' for role in ROLES[2:] if role not in self.tables)
        if absent and "from" not in self.tables:
            yield f"# unused = [{absent}]  # so that they are not reported as missing"

    def _rollback(self) -> Iterator[str]:
        if on_kubernetes(self.tables):
            yield "# To let `diagnose rollback` act, once a person approves:"
            # A namespace is letters, digits and dashes.
            yield from (f"# {line}" for line in _toml({"rollback": self.tables["deployments"]}).split("\n"))

    def _about_migrations(self) -> Iterator[str]:
        yield "# A rollback is advised only when the migration state is known. It comes from:"
        if on_kubernetes(self.tables):
            yield f"# - the pod template's annotation {ANNOTATION}:"
            yield "#   none, compatible or breaking, set on every release;"
        yield "# - git, given [migrations] with the repository;"
        yield '# - migration = "none" in the section of a service without a database.'

    def _service(self, name: str) -> Iterator[str]:
        roles = self.services[name]
        yield _toml({"services": {name: {}}}) + (f"  # found in {', '.join(roles)}" if roles else "")
        if name in self.without_database:
            yield 'migration = "none"  # it has no database'


def on_kubernetes(tables: RawConfig) -> bool:
    return bool(tables.get("deployments", {}).get("backend") == "kubernetes")


def _section(name: str, table: RawConfig) -> Iterator[str]:
    yield _toml({name: table})
    key, example = _HINTS.get((name, table["backend"]), ("", ""))
    if key and key not in table:
        yield f"# {key} = {example}"
    if variable := _token_variable(name, table):
        yield f"# If it needs a token, export {variable}."


def _token_variable(name: str, table: RawConfig) -> str:
    return getattr(resolve_name(BACKENDS[name][table["backend"]]), "token_variable", "")


def _toml(tables: RawConfig) -> str:
    return tomli_w.dumps(tables).strip()
