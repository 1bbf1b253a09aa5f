"""Fails if the modules of a crate import each other in a circle: `module_cycles.py [FOLDER...]`.

A module depends on another when it names something that the other defines, by `use` or by a path. A name that is
re-exported counts for the module that defines it. Within each folder, a subfolder counts as one module, and the
folder's own `mod.rs` as one more. So two folders may not need each other, nor a parent and its child. Test modules
are left out.
"""

import re
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path

Name = tuple[str, ...]
Trail = frozenset[tuple[Name, str]]
"""The look-ups that are in progress, since globs can import each other."""

NOT_CODE = re.compile(
    r"""//[^\n]* | /\*.*?\*/ | \bb?r(\#*)".*?"\1 | "(?:\\.|[^"\\])*" | '(?:\\.[^']*|[^'\\])'""", re.VERBOSE | re.DOTALL
)
TEST_MODULE = re.compile(r"^#\[cfg\(test\)\]\s*(#\[[^\n]*\]\s*)*mod \w+(;| \{.*?^\})", re.MULTILINE | re.DOTALL)
DECLARATION = re.compile(r"^(?:pub(?:\(\w+\))? )?mod (\w+);", re.MULTILINE)
USE = re.compile(r"\buse ([^;]+);")
PATH = re.compile(r"(?<![\w:])\w+(?:::\w+)+")
ITEM = re.compile(r"^(?:[a-z()]+ +)*(?:struct|enum|trait|type|fn|const|static|union) (\w+)", re.MULTILINE)


@dataclass
class Module:
    file: Path
    items: set[str]
    imports: dict[str, Name] = field(default_factory=dict)
    """By the name that each gets here."""
    globs: list[Name] = field(default_factory=list)
    paths: list[Name] = field(default_factory=list)
    """Every path in the file, as it is written."""


def use_tree(text: str) -> Iterator[tuple[Name, str]]:
    """The paths of a `use`, each with the name that it gets."""
    prefixes: list[Name] = [()]
    for words, mark in re.findall(r"([^{},]*)([{},]|$)", text):
        path, _, alias = words.strip().partition(" as ")
        full = prefixes[-1] + tuple(word for word in path.split("::") if word)
        if mark == "{":
            prefixes.append(full)
            continue
        if path:
            full = full[:-1] if full[-1] == "self" else full
            yield full, alias or full[-1]
        if mark == "}":
            prefixes.pop()


class Crate:
    def __init__(self, root: Path) -> None:
        self.modules: dict[Name, Module] = {}
        self.read((), root, root.parent)

    def read(self, name: Name, file: Path, folder: Path) -> None:
        code = TEST_MODULE.sub("", NOT_CODE.sub("", file.read_text(encoding="utf-8")))
        module = self.modules[name] = Module(file, set(ITEM.findall(code)))
        for tree in USE.findall(code):
            for path, alias in use_tree(tree):
                if alias == "*":
                    path = path[:-1]
                    module.globs.append(path)
                else:
                    module.imports[alias] = path
                module.paths.append(path)
        module.paths += [tuple(path.split("::")) for path in PATH.findall(USE.sub("", code))]
        for child in DECLARATION.findall(code):
            plain = folder / f"{child}.rs"
            self.read((*name, child), plain if plain.exists() else folder / child / "mod.rs", folder / child)

    def look_up(self, scope: Name, word: str, trail: Trail) -> Name | None:
        """The full name of what a word means in a module. None if that is in another crate, or unknown."""
        module = self.modules[scope]
        if word in ("crate", "self", "super"):
            return {"crate": (), "self": scope, "super": scope[:-1]}[word]
        if (*scope, word) in self.modules or word in module.items:
            return (*scope, word)
        if (scope, word) in trail:
            return None
        trail |= {(scope, word)}
        if word in module.imports:
            return self.resolve(scope, module.imports[word], trail)
        for glob in module.globs:
            is_own = glob[0] in ("crate", "self", "super") or (*scope, glob[0]) in self.modules
            source = self.resolve(scope, glob, trail) if is_own else None
            if source is not None and source in self.modules and (found := self.look_up(source, word, trail)):
                return found
        return None

    def resolve(self, scope: Name, path: Name, trail: Trail = frozenset()) -> Name | None:
        """The full name of the module or the item that a path leads to."""
        for index, word in enumerate(path):
            found = self.look_up(scope, word, trail)
            if found is None:
                # It is taken for an item that a macro defines.
                is_made = index > 0 and word not in self.modules[scope].imports
                return (*scope, word) if is_made else None
            if found not in self.modules:
                return found
            scope = found
        return scope

    def cycles(self) -> Iterator[list[str]]:
        """Each as the reasons for its steps."""
        reasons: dict[Name, dict[Name, str]] = {}
        for name, module in self.modules.items():
            for path in module.paths:
                target = self.resolve(name, path)
                if target is not None and target not in self.modules:
                    target = target[:-1]
                if target is None or target == name:
                    continue
                depth = next(depth for depth in range(len(name) + 2) if name[:depth] != target[:depth])
                reason = f"{module.file} uses {'::'.join(path)}"
                reasons.setdefault(name[:depth], {}).setdefault(target[:depth], reason)
        while True:
            try:
                TopologicalSorter(reasons).prepare()
                return
            except CycleError as error:
                circle = error.args[1][::-1]
                yield [reasons[user].pop(used) for user, used in pairwise(circle)]


def main() -> int:
    patterns = [f"{folder}/**/{file}" for folder in sys.argv[1:] or ["."] for file in ("lib.rs", "main.rs")]
    listed = subprocess.check_output(["git", "ls-files", *(f":(glob){pattern}" for pattern in patterns)], text=True)
    roots = [Path(line) for line in listed.splitlines() if Path(line).parent.name == "src"]
    if not roots:
        raise SystemExit("there is no crate here")
    cycles = [cycle for root in roots for cycle in Crate(root).cycles()]
    for cycle in cycles:
        print("A cycle among modules:", *cycle, sep="\n    ")
    return 1 if cycles else 0


if __name__ == "__main__":
    sys.exit(main())
