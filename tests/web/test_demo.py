"""The page of `make demo`."""

import os
import pty
import re
import shutil
import signal
import subprocess
import sys

from playwright.sync_api import expect

from tests.web.browsing import request

WALK = "import sys, pathlib; from trainer.demo.tour import show_walk; show_walk(pathlib.Path(sys.argv[1]))"


def test_the_page_is_served_from_when_its_address_is_printed_and_through_every_walk(trained, state, tmp_path, visit):
    (tmp_path / "site").mkdir()
    shutil.copy(trained.site / "site.toml", tmp_path / "site")
    (tmp_path / "site/check").symlink_to(trained.site / "check")  # with no walk, one of its points is replayed
    ours, theirs = pty.openpty()
    with (
        subprocess.Popen([sys.executable, "-c", WALK, tmp_path], stdin=theirs, stdout=theirs) as demo,
        os.fdopen(ours) as terminal,
    ):
        os.close(theirs)
        try:
            url = next(found[1] for line in terminal if (found := re.search(r"is at (http\S+)/", line)))
            assert request(f"{url}/api/live")[0] == 200
            page, failed = visit(url), []
            page.on("requestfailed", lambda asked: failed.append(asked.url))
            assert re.search(r"received [1-9]\d* positions", next(line for line in terminal if "received" in line))
            assert url in next(line for line in terminal if "goes on" in line)
            for _ in range(15):
                page.wait_for_event("requestfinished", lambda asked: asked.url.endswith("/live"))
            expect(page.locator("#located")).to_contain_text("±")
            assert not failed
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0
