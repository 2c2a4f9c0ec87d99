"""The installer's kit: playbooks, units and firmware scripts, from the wheel or from a checkout."""

import shutil
from pathlib import Path

from edge.errors import UserError

PARTS = ("ansible", "firmware_scripts", "systemd")
_PACKAGED = Path(__file__).with_name("kit_files")
SOURCE = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[2]
_MARK = ".envcoloc-kit"


def write_kit(folder: Path) -> None:
    """Write the kit, or bring one up to date. The inventory, sites, firmware and secrets in it are left alone."""
    new = not (folder / _MARK).exists()
    if new and folder.exists() and any(folder.iterdir()):
        raise UserError(folder, "this folder holds other files", "Name a new or an empty one.")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / _MARK).touch()
    for part in PARTS:
        # The playbooks and ansible.cfg go on top, so that `ansible-playbook site.yml` works there.
        target = folder if part == "ansible" else folder / part
        shutil.copytree(SOURCE / part, target, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    if new:
        shutil.copytree(folder / "example", folder, dirs_exist_ok=True)
        (folder / ".gitignore").write_text("/files/\n/secrets/\n")
    for name in ("router", "pi", "wheels"):
        (folder / "files" / name).mkdir(parents=True, exist_ok=True)
