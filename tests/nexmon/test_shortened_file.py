"""In a process of its own, which a mapped file would kill."""

import subprocess
import sys

from edge.nexmon import PCAP_HEADER, pcap_records
from edge.radio import Channel
from tests.standins.traffic import frames_from

CUT_SHORT_ONCE_OPEN = """
import os, sys
from edge.nexmon import Packets, read_capture

def decode_into(packets, csi, decode=Packets.decode_into):
    os.truncate(sys.argv[1], 0)
    decode(packets, csi)

Packets.decode_into = decode_into
print(len(read_capture(sys.argv[1])))
"""


def test_a_file_that_is_cut_short_while_it_is_read_gives_what_was_read(tmp_path):
    packets = frames_from(1, 10, channel=Channel.parse("157/80"))
    copies = (8 << 20) // len(records := pcap_records(packets))
    (file := tmp_path / "rotated.pcap").write_bytes(PCAP_HEADER + records * copies)
    result = subprocess.run([sys.executable, "-c", CUT_SHORT_ONCE_OPEN, file], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert 0 < int(result.stdout) < len(packets) * copies
