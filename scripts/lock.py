"""Print the appliance's lock: the versions in this environment of all that the box and its trainer need.

After `make test` has passed with newer packages: `.venv/bin/python scripts/lock.py >ansible/appliance.lock`.
"""

from collections.abc import Iterable
from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import Version


def needed(requirement: str) -> dict[str, metadata.Distribution]:
    """By name, the installed distributions that a requirement brings, without the project's own."""
    found, seen, waiting = {}, set(), [Requirement(requirement)]
    while waiting:
        wanted = waiting.pop()
        name = canonicalize_name(wanted.name)
        found[name] = metadata.distribution(name)
        for extra in {"", *wanted.extras}:
            if (name, extra) not in seen:
                seen.add((name, extra))
                further = map(Requirement, found[name].requires or ())
                waiting += [each for each in further if not each.marker or each.marker.evaluate({"extra": extra})]
    return {name: found[name] for name in sorted(found) if name != "envcoloc"}


def lock_text(distributions: Iterable[tuple[str, metadata.Distribution]]) -> str:
    pins = "".join(f"{name}=={Version(distribution.version).public}\n" for name, distribution in distributions)
    return f"# The versions on an edge box, as constraints for pip. Written by scripts/lock.py.\n{pins}"


if __name__ == "__main__":
    for_a_gpu = "cuda-", "nvidia-", "triton"  # a box gets the CPU build of torch
    print(lock_text(each for each in needed("envcoloc[trainer]").items() if not each[0].startswith(for_a_gpu)), end="")
