"""The release that is installed."""


def version() -> str:
    from importlib import metadata  # slow to import

    return metadata.version("envcoloc")
