"""The text of a first settings file. Only the TOML library writes outside text, and none is in a comment."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import tomli_w

from adapters.deployments.kubernetes import ANNOTATION
from adapters.registry import SECTIONS
from diagnose.config.backends import backend_of, settings_class, tables_in
from diagnose.config.file import RawConfig
from rules.domain.results import ROLES, Role

_HEADING = """\
# Settings for diagnose. After a change, run `diagnose trust` and `diagnose doctor`.
# Keep secrets out of this file: tokens come from the environment."""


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
        variables = (_token_variable(role, one) for role in ROLES for one in tables_in(self.tables.get(role)))
        return list(filter(None, variables))

    def text(self) -> str:
        top = {key: value for key, value in self.tables.items() if key not in SECTIONS}
        parts = [
            [_HEADING],
            [*filter(None, [_toml(top)]), *self._unused()],
            *(_section(name, tables_in(self.tables.get(name))) for name in SECTIONS),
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
            yield from (
                f"# {line}" for line in _toml({"rollback": kubernetes_table(self.tables)}).split("\n")
            )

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


def kubernetes_table(tables: RawConfig) -> RawConfig | None:
    """The table that reads deployments from Kubernetes, if there is one."""
    return next(
        (one for one in tables_in(tables.get("deployments")) if one.get("backend") == "kubernetes"), None
    )


def on_kubernetes(tables: RawConfig) -> bool:
    return kubernetes_table(tables) is not None


def _section(name: str, tables: list[RawConfig]) -> Iterator[str]:
    for table in tables:
        yield f"[[{name}]]" if len(tables) > 1 else f"[{name}]"
        yield _toml(table)
        yield from (f"# {hint}" for hint in backend_of(name, table).hints if hint.split()[0] not in table)
        if variable := _token_variable(name, table):
            yield f"# If it needs a token, export {variable}."


def _token_variable(name: str, table: RawConfig) -> str:
    return getattr(settings_class(backend_of(name, table)), "token_variable", "")


def _toml(tables: RawConfig) -> str:
    return tomli_w.dumps(tables).strip()
