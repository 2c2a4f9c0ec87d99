"""Input past a limit is refused by name, by a command that is allowed little memory and processor time."""

import gzip
import resource
import struct
import subprocess
import zipfile

import pytest

from edge.nexmon import PCAP_HEADER, write_pcap
from tests.commands import command_line
from tests.standins.traffic import frames_from

MEMORY_BYTES, CPU_S = 500 << 20, 10
SITE = 'name = "x"\nchannel = "157/80"\n[receivers.ap1]\n'


def capped(*arguments):
    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_S, CPU_S))

    result = subprocess.run(command_line(*arguments), capture_output=True, text=True, preexec_fn=cap)
    assert result.returncode == 78, result.stderr
    return result.stderr


def sparse(path, size, start=b""):
    with path.open("wb") as file:
        file.write(start)
        file.truncate(size)
    return path


@pytest.mark.parametrize(
    ("more", "named"),
    [
        pytest.param("".join(f"[receivers.r{n}]\n" for n in range(32)), "limit of 32 receivers", id="33 receivers"),
        pytest.param(
            "".join(f'[devices.d{n}]\nmac = "{n:012x}"\n' for n in range(50_000)), "limit of 200 devices", id="devices"
        ),
        pytest.param("# a remark\n" * 1_000_000, "limit of 4 MB", id="size"),
        pytest.param("position_m = " + "[" * 100_000, "not valid TOML", id="nesting"),
        pytest.param("position_m = " + "9" * 100_000, "not valid TOML", id="digits"),
    ],
)
def test_site_toml(tmp_path, more, named):
    (tmp_path / "site.toml").write_text(SITE + more)
    assert named in capped("edge", "extraction", "ap1", "--site", tmp_path)


def test_points_csv(tmp_path):
    arguments = (
        "edge",
        "init",
        tmp_path / "site",
        "--captures",
        tmp_path,
        "--points",
        (table := tmp_path / "points.csv"),
    )
    table.write_text("point,x,y\n" + "".join(f"p{number},1,1\n" for number in range(2_000_000)))
    assert "limit of 2000 points" in capped(*arguments)
    sparse(table, 5 << 30)
    assert "limit of 32 MB" in capped(*arguments)


def test_a_floor(tmp_path):
    site = "--channel", "157/80", "--pi", "own", "--seconds", 0, "--state", tmp_path
    assert "limit of 2000 points" in capped("edge", "init", "--size", "40x40", "--spacing", 0.0001, *site)
    assert "limit of 2000 m²" in capped("edge", "init", "--size", "190x190", "--spacing", 10, *site)


def test_a_scan(tmp_path):
    header = b"ply\nformat binary_little_endian 1.0\nelement vertex 100000001\n"
    header += b"property float x\nproperty float y\nproperty float z\nend_header\n"
    assert "limit of 100,000,000 points" in capped("trainer", "scan", sparse(tmp_path / "scan.ply", 2 << 30, header))


def test_a_capture(tmp_path):
    huge_record = PCAP_HEADER + struct.pack("<4I", 0, 0, 2**32 - 1, 2**32 - 1)
    assert "damaged after record 0" in capped("edge", "inspect", sparse(tmp_path / "a.pcap", 5 << 30, huge_record))
    (tmp_path / "b.pcap.gz").write_bytes(gzip.compress(bytes(10 << 20)) * 1000)
    assert "not a pcap" in capped("edge", "inspect", tmp_path / "b.pcap.gz")
    (tmp_path / "c.pcap").write_bytes(write_pcap(frames_from(range(30_000), 30_000, chip="43455c0")))
    assert "limit of 20000 transmitters" in capped("edge", "inspect", tmp_path / "c.pcap")


def test_a_bundle(tmp_path):
    install = "edge", "install", (path := tmp_path / "site.bundle"), "--state", tmp_path
    sparse(path, 5 << 30)
    assert "limit of 1 GB" in capped(*install)
    for method, named in ((zipfile.ZIP_STORED, "limit of 16 MB"), (zipfile.ZIP_DEFLATED, "compressed")):
        with zipfile.ZipFile(path, "w", method) as archive:
            archive.writestr("manifest.json", b"[" + b"[]," * 10_000_000 + b"[]]")
        assert named in capped(*install)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("manifest.json", bytes(1 << 20))
        archive.filelist *= 1000  # many members with the same bytes
    assert "longer than the file" in capped(*install)
