"""Does the edge box's install fit a Raspberry Pi, and give the same positions there?

Run `make arm` on x86-64 Debian with qemu-user-static, libc6-arm64-cross and micromamba. It installs the
locked base install from aarch64 wheels alone, and runs `edge adapt` and `edge locate` on a simulated site natively and
under emulation. It fails past 175 MB or 1 cm. Emulation says nothing about a Pi's speed.
"""

import argparse
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROJECT = Path(__file__).parents[1]
PYTHON = (PROJECT / ".python-version").read_text().strip()
MAX_MB, MAX_DIFFERENCE_M = 175, 0.01
CROSS_LIBC = Path("/usr/aarch64-linux-gnu")
PLATFORMS = ("manylinux_2_28", "manylinux_2_27", "manylinux_2_26", "manylinux2014")
# -P keeps the checkout out of the path, so that the emulated run uses the installed wheel.
EDGE = ("-P", "-c", "from edge.cli import main; main()")
# ONNX Runtime crashes on an x86 cpuinfo. This is a Pi 4's core.
CORE = """processor : {}
Features : fp asimd evtstrm crc32 cpuid
CPU implementer : 0x41
CPU architecture : 8
CPU variant : 0x0
CPU part : 0xd08
CPU revision : 3

"""


def output(*line: object, **environment: str) -> str:
    result = subprocess.run(list(map(str, line)), env=os.environ | environment, capture_output=True, text=True)
    if result.returncode:
        sys.exit(f"{' '.join(map(str, line))} failed:\n{result.stderr[-3000:]}")
    return result.stdout


def install_for_arm(wheel: Path, target: Path) -> None:
    """As the playbook does: with no bytecode but what `edge provision warm` compiles."""
    options = ["--only-binary=:all:", "--python-version", PYTHON, "-c", PROJECT / "ansible/appliance.lock"]
    options += [f"--platform={platform}_aarch64" for platform in PLATFORMS]
    output(sys.executable, "-m", "pip", "install", "--no-compile", "--target", target, *options, wheel)


def size_mb(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e6


def emulated_python(cache: Path) -> list[object]:
    python, root = cache / f"python/bin/python{PYTHON}", cache / "root"
    if not python.exists():
        options = ("--platform", "linux-aarch64", "-c", "conda-forge")
        output("micromamba", "create", "-y", "-p", cache / "python", *options, f"python={PYTHON}")
    if not root.exists():
        shutil.copytree(CROSS_LIBC, root, symlinks=True)
    (root / "proc").mkdir(exist_ok=True)
    (root / "proc/cpuinfo").write_text("".join(map(CORE.format, range(os.cpu_count() or 1))))
    return ["qemu-aarch64-static", "-cpu", "cortex-a72", "-L", root, python]


def positions(python: list[object], trained: Path, state: Path, **environment: str) -> dict[str, tuple[float, float]]:
    def edge(*arguments: object) -> str:
        return output(*python, *EDGE, *arguments, "--state", state, **environment)

    edge("install", trained / "site.bundle")
    edge("adapt", trained / "site/support")
    rows = map(json.loads, edge("locate", trained / "site/check", "--json").splitlines())
    return {row["point"]: (row["x"], row["y"]) for row in rows}


def train(folder: Path) -> Path:
    trainer = Path(sys.executable).with_name("trainer")
    output(trainer, "simulate", folder / "site", "--frames", 16)
    output(trainer, "train", folder / "site", "--out", folder / "model")
    output(trainer, "export", folder / "model", "--out", folder / "site.bundle", "--scan", folder / "site/support")
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path, default=PROJECT / "build/arm", help="keeps the ARM Python between runs")
    parser.add_argument("--trained", type=Path, help="a folder with site/ and site.bundle, instead of training one")
    arguments = parser.parse_args()
    if not (shutil.which("qemu-aarch64-static") and shutil.which("micromamba") and CROSS_LIBC.is_dir()):
        sys.exit("Install micromamba, and run: apt-get install qemu-user-static libc6-arm64-cross")

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        output(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", scratch, PROJECT)
        wheel = next(scratch.glob("*.whl"))
        install_for_arm(wheel, installed := scratch / "packages")
        python, packages = emulated_python(arguments.cache.resolve()), str(installed)
        machine = output(*python, "-c", "import platform; print(platform.machine())").strip()
        output(*python, *EDGE, "provision", "warm", PYTHONPATH=packages, PYTHONDONTWRITEBYTECODE="")
        megabytes = size_mb(installed)
        trained = arguments.trained or train(scratch)
        native = positions([sys.executable], trained, scratch / "native")
        emulated = positions(python, trained, scratch / "emulated", PYTHONPATH=packages)

    difference_m = max(math.dist(xy, emulated[point]) for point, xy in native.items())
    print(f"{megabytes:.1f} MB installed from aarch64 wheels, with the bytecode that the box uses (at most {MAX_MB})")
    print(f"{len(native)} simulated points, {machine} against native: {difference_m * 1000:.2f} mm apart at most")
    if megabytes > MAX_MB or difference_m > MAX_DIFFERENCE_M:
        sys.exit(f"That is past {MAX_MB} MB or {MAX_DIFFERENCE_M} m.")


if __name__ == "__main__":
    main()
