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
_PACKAGE_FOLDERS = re.compile(r"(?:(?<=src/main/)|(?<=^lib/)|(?<=^app/))(?!.*__tests__).*/")
"""Below these, a folder named `docs` or `spec` is part of the program."""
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


class InstalledFile(NamedTuple):
    name: str
    inside: str
    """The file's path within the package."""

    def root_of(self, path: str) -> str:
        """The folder that would be the package's root, if this path in the repository were the file."""
        return "".join(f"{folder}/" for folder in path.split("/")[: -self.inside.count("/") - 1])


def is_deployed(path: str) -> bool:
    """Whether a change to this file can alter what runs. Tests and docs cannot."""
    return not _NOT_DEPLOYED.search(_PACKAGE_FOLDERS.sub("", path))


def lists_dependencies(path: str) -> bool:
    return bool(_DEPENDENCY_FILE.search(path))


def service_folder(paths: Iterable[str], service: str) -> str:
    """The folder, such as `services/checkout/`, that has the service's name and is built by itself."""
    builds = (path for path in paths if lists_dependencies(path) or path.endswith("/Dockerfile"))
    folders = {path.rpartition("/")[0] + "/" for path in builds if is_deployed(path)}
    named = [folder for folder in folders if service and f"/{folder}".endswith(f"/{service}/")]
    return named[0] if len(named) == 1 and len(folders) > 1 else ""


def installed(frame: Frame) -> InstalledFile | None:
    """The package that a package manager put the frame's file in."""
    found = next(filter(None, (re.fullmatch(pattern, frame.path) for pattern in _INSTALLED)), None)
    # Go's module cache writes a capital letter as `!` and the small one.
    return InstalledFile(found["package"].replace("!", ""), found["inside"]) if found else None


def package_of(frame: Frame) -> str:
    """The name of the library that a frame is in, or an empty text."""
    if package := installed(frame):
        return package.name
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
        if not (package := installed(frame)):
            return []
        return [one for name in _MANIFESTS if (one := package.root_of(path) + name) in self._paths]

    def is_same_package(self, frame: Frame, path: str, sources: Mapping[str, str]) -> bool:
        """False for another package's file that has the same name as one in the repository."""
        if not (package := installed(frame)):
            return True
        name = package.name
        if name in _parts(path) or f"{package.root_of(path)}{name}.gemspec" in self._paths:
            return True
        if path.endswith(".go") and "go" not in self._by_stem:
            return True  # Without a go.mod, the repository has no modules as dependencies.
        declaration = rf'(?mi)^\s*"?(?:name|module)"?\s*[:=]?\s*"?{re.escape(name)}(?:"|\s*$)'
        return any(re.search(declaration, sources.get(one, "")) for one in self.manifests_for(frame, path))

    def _fit(self, frame: Frame, deployed: str, path: str) -> tuple[int, ...] | None:
        ours, theirs = _parts(path), _parts(deployed)
        if _ending(deployed).endswith("js") and re.fullmatch("[cm]?[jt]sx?", _ending(path)):
            ours, theirs = (
                ["src" if one in _BUILD_FOLDERS else one for one in both] for both in (ours, theirs)
            )
        elif _ending(deployed) != _ending(path):
            return None
        pairs = list(zip(reversed(ours), reversed(theirs), strict=False))
        common = next((at for at, (one, other) in enumerate(pairs) if one != other), len(pairs))
        is_whole = common == len(pairs)
        if package := installed(frame):
            fits = common >= len(_parts(package.inside))
        elif frame.own:
            fits = is_whole or is_deployed(path)
        else:
            # A runtime's file, such as `json/decoder.py`, may share its name with one in the repository.
            fits = common == len(theirs) > 1 and not deployed.startswith("node:")
        return (common, is_whole, self._service in ours, not is_compiled(deployed, path)) if fits else None


def is_compiled(deployed: str, path: str) -> bool:
    """Whether the deployed file was built from the repository's, so that its line numbers differ."""
    is_built = any(
        one in _BUILD_FOLDERS and one not in _parts(path) for one in _parts(deployed)[-len(_parts(path)) :]
    )
    return _ending(deployed) != _ending(path) or (is_built and "src" in _parts(path) and path.endswith("js"))


def _ending(path: str) -> str:
    return path.rpartition(".")[2]


def _parts(path: str) -> list[str]:
    """Its folders, and the file's name without its ending."""
    return [part for part in re.sub(r"\.\w+$", "", path).split("/") if part not in ("", ".")] or [""]
