"""Prints the arguments with which pip installs what Home Assistant would at its first start. Run it with its Python."""

import json
from pathlib import Path

import homeassistant
from homeassistant.bootstrap import DEFAULT_INTEGRATIONS

package = Path(homeassistant.__file__).parent
print("--constraint", package / "package_constraints.txt")
todo, seen = ["mqtt", *DEFAULT_INTEGRATIONS], set()
while todo:
    if (domain := todo.pop()) not in seen:
        seen.add(domain)
        manifest = json.loads((package / f"components/{domain}/manifest.json").read_text())
        todo += manifest.get("dependencies", []) + manifest.get("after_dependencies", [])
        print(*manifest.get("requirements", []))
