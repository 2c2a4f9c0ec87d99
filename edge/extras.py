"""The optional parts of the installation."""

from importlib.util import find_spec

from edge.errors import UserError

_CPU_INDEX = "https://download.pytorch.org/whl/cpu"
_TRAINER = ("torch", "onnx", "onnxscript", "threadpoolctl")
_PACKAGES = {"torch": ("torch",), "trainer": _TRAINER, "demo": (*_TRAINER, "amqtt"), "intel5300": ("csiread",)}


def has_extra(extra: str) -> bool:
    return all(map(find_spec, _PACKAGES[extra]))


def require_extra(needed_by: str, extra: str) -> None:
    if not has_extra(extra):
        raise missing_extra(needed_by, extra)


def missing_extra(needed_by: str, extra: str) -> UserError:
    """The error for a feature whose optional packages are not installed."""
    # The first form takes the extras of the release that is installed.
    fix = f'Run: pip install "envcoloc[{extra}]"\nOr, in a checkout: pip install ".[{extra}]"'
    if "torch" in _PACKAGES.get(extra, ()):
        fix += f"\nWithout a GPU, spare 3 GB of CUDA by first running: pip install torch --index-url {_CPU_INDEX}"
    return UserError(needed_by, f"this needs the `{extra}` extra, which is not installed", fix)
