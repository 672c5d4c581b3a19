"""Which files of a repository matter, and which of them a deployed path means."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from rules.domain.stacks import Frame

_NOT_DEPLOYED = re.compile(
    r"(?:^|/)(?:tests?|__tests__|testdata|specs?|docs?|examples?|benchmarks?|node_modules|\.\w+)/"
    r"|(?:^|/)(?:test_[^/]*|conftest\.py|\.(?!env)[^/]*|(?i:changelog|changes|license|authors))$"
    r"|(?:[._](?:test|spec)\.\w+|\.(?:md|rst|adoc|png|jpg|svg|snap|map|min\.js|d\.ts|pyi))$"
)
_JVM_PACKAGE = re.compile(r"(?<=src/main/).*/")
_MANIFESTS = ("package.json", "go.mod", "Cargo.toml", "composer.json", "pyproject.toml", "pom.xml", "mix.exs")
_DEPENDENCY_FILE = re.compile(
    r"(?:^|/)(?:(?:requirements|constraints)[\w/.-]*\.(?:txt|in)|Gemfile|Pipfile|setup\.(?:py|cfg)"
    rf"|package-lock\.json|pnpm-lock\.yaml|libs\.versions\.toml|{'|'.join(map(re.escape, _MANIFESTS))})$"
    r"|\.(?:lock|gemspec|gradle(?:\.kts)?|csproj|props)$"
)
_INSTALLED = (
    r".*(?:site|dist)-packages/(?P<inside>(?P<package>[^/.]+).*)",
    r".*node_modules/(?P<package>(?:@[^/]+/)?[^/]+)/(?P<inside>.*)",
    r".*/(?:gems|registry/src/[^/]+)/(?P<package>[^/]+?)-\d[^/]*/(?P<inside>.*)",
    r"(?:.*/pkg/mod/)?(?P<package>[^@]+)@v\d[^/]*/(?P<inside>.*)",
    r".*vendor/(?P<package>[^/]+/[^/]+)/(?P<inside>.*)",
)
_BUILD_FOLDERS = ("dist", "build", "out", "lib")


class Installed(NamedTuple):
    package: str
    inside: str
    """The file's path within the package."""


def is_deployed(path: str) -> bool:
    """Whether a change to this file can alter what runs. Tests and docs cannot."""
    return not _NOT_DEPLOYED.search(_JVM_PACKAGE.sub("", path))


def lists_dependencies(path: str) -> bool:
    return bool(_DEPENDENCY_FILE.search(path))


def service_folder(paths: Iterable[str], service: str) -> str:
    """The folder, such as `services/checkout/`, that has the service's name and is built by itself."""
    builds = (path for path in paths if lists_dependencies(path) or path.endswith("/Dockerfile"))
    folders = {path.rpartition("/")[0] + "/" for path in builds if is_deployed(path)}
    named = [folder for folder in folders if service and f"/{folder}".endswith(f"/{service}/")]
    return named[0] if len(named) == 1 and len(folders) > 1 else ""


def installed(frame: Frame) -> Installed | None:
    """The package that a package manager put the frame's file in."""
    found = next(filter(None, (re.fullmatch(pattern, frame.path) for pattern in _INSTALLED)), None)
    return Installed(found["package"], found["inside"]) if found else None


def package_of(frame: Frame) -> str:
    """The name of the library that a frame is in, or an empty text."""
    if package := installed(frame):
        return package.package
    # The JVM and .NET do not show where a library is installed, but its namespace starts like its name.
    parts = frame.function.split(".")
    has_namespace = not frame.own and not frame.path.startswith(("/", "node:")) and len(parts) > 2
    return ".".join(parts[: 1 if parts[0].istitle() else 2]) if has_namespace else ""


class PathIndex:
    """Maps deployed paths to a repository's, by comparing them from the right."""

    def __init__(self, paths: Sequence[str], service: str) -> None:
        self._paths, self._service = frozenset(paths), service
        self._by_stem: defaultdict[str, list[str]] = defaultdict(list)
        for path in paths:
            self._by_stem[_parts(path)[-1]].append(path)

    def path_of(self, frame: Frame) -> str | None:
        """None if no file fits, or if several fit equally well."""
        # .NET without symbols names only the namespace and the class.
        deployed = frame.path or "/".join(re.split(r"[+`<]", frame.function)[0].split(".")[:-1]) + ".cs"
        candidates = self._by_stem.get(_parts(deployed)[-1], ())
        fits = {path: fit for path in candidates if (fit := self._fit(frame, deployed, path))}
        best = [path for path, fit in fits.items() if fit == max(fits.values())]
        return best[0] if len(best) == 1 else None

    def manifests_for(self, frame: Frame, path: str) -> list[str]:
        """The files that could show that the repository itself is the frame's package."""
        root = path.removesuffix(package.inside) if (package := installed(frame)) else None
        return [] if root is None else [root + name for name in _MANIFESTS if root + name in self._paths]

    def is_same_package(self, frame: Frame, path: str, sources: Mapping[str, str]) -> bool:
        """False for another package's file that has the same name as one in the repository."""
        if not (package := installed(frame)):
            return True
        root = path.removesuffix(package.inside)
        if package.package in _parts(path) or f"{root}{package.package}.gemspec" in self._paths:
            return True
        name = re.escape(package.package)
        declaration = rf'(?m)^\s*"?(?:name|module)"?\s*[:=]?\s*"?{name}(?:"|\s*$)'
        return any(re.search(declaration, sources.get(one, "")) for one in self.manifests_for(frame, path))

    def _fit(self, frame: Frame, deployed: str, path: str) -> tuple[int, ...] | None:
        is_compiled = _ending(deployed) != _ending(path)
        if is_compiled and not (_ending(deployed).endswith("js") and "ts" in _ending(path)):
            return None
        ours, theirs = _parts(path), _parts(deployed)
        if is_compiled:
            theirs = ["src" if part in _BUILD_FOLDERS else part for part in theirs]
        pairs = list(zip(reversed(ours), reversed(theirs), strict=False))
        common = next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))
        is_whole = common == len(pairs)
        if package := installed(frame):
            fits = common >= len(_parts(package.inside))
        else:
            # A runtime's file, such as `json/decoder.py`, may share its name with one in the repository.
            fits = (is_whole or is_deployed(path)) if frame.own else (is_whole and common > 2)
        return (common, is_whole, self._service in ours, not is_compiled) if fits else None


def _ending(path: str) -> str:
    return path.rpartition(".")[2]


def _parts(path: str) -> list[str]:
    """Its folders, and the file's name without its ending."""
    return [part for part in re.sub(r"\.\w+$", "", path).split("/") if part not in ("", ".")] or [""]
