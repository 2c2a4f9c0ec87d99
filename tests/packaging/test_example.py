"""The example in the docs runs as it is printed."""

import re
from pathlib import Path


def test_the_python_example(trained, tmp_path, monkeypatch):
    (tmp_path / "site").symlink_to(trained.site)
    monkeypatch.chdir(tmp_path)
    example = re.search("```python\n(.*?)```", (Path(__file__).parents[2] / "docs/python.md").read_text(), re.DOTALL)
    exec(example[1], names := {})
    assert names["mean_error_m"] < 0.35
    assert names["position"].device == "phone"
