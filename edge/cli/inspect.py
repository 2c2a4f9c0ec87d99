"""`edge inspect`."""

import json
import logging
from pathlib import Path
from typing import Annotated

import typer

from edge.cli.options import JsonOption

log = logging.getLogger(__name__)


def inspect(
    file: Annotated[Path, typer.Argument(help="A pcap, a .npz of arrays, or an Intel 5300's or ESP32's log.")],
    as_json: JsonOption = False,
    npz: Annotated[Path | None, typer.Option(help="Also save the samples, decoded, to this numpy archive.")] = None,
) -> None:
    """Describe a capture and list its transmitters."""
    from edge.importing.sources import Source
    from edge.importing.summary import save_npz, summarize, why_no_csi

    summary = summarize(source := Source.open(file))
    if npz is not None:
        save_npz(source, npz)
    if not summary["datagrams"]:
        log.warning("%s holds no CSI: %s", file, why_no_csi(file))
    if as_json:
        print(json.dumps(summary))
        return
    transmitters = summary.pop("transmitter_list")
    for key, value in summary.items():
        print(f"{key:<22} {'-' if value is None else value}")
    if transmitters:
        print(f"\n{'transmitter':<17} {'datagrams':>10} {'frames':>9} {'RSSI, dBm':>10}")
    for row in transmitters:
        remark = "  looks like an access point" if row["access_point"] else ""
        mac = row["mac"] or "not named"
        print(f"{mac:<17} {row['datagrams']:>10} {row['frames']:>9} {row['rssi_median'] or '-':>10}{remark}")
