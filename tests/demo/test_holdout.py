"""`make demo SITE=folder` judges a site on points that it neither trained nor adapted on."""

import shutil

import pytest

from edge.site import list_rounds, load_site, load_survey
from trainer.demo.holdout import hold_out


@pytest.mark.parametrize("rounds", [1, 2])
def test_no_capture_is_used_twice(trained, tmp_path, rounds):
    site, out = tmp_path / "site", tmp_path / "out"
    (site / "rounds").mkdir(parents=True)
    shutil.copy(trained.site / "site.toml", site)
    for name, folder in list(list_rounds(trained.site).items())[:rounds]:
        (site / "rounds" / name).symlink_to(folder)
    hold_out(site, out)
    surveys = [
        load_survey(folder, load_site(out)) for folder in (out / "check", out / "support", *list_rounds(out).values())
    ]
    captures = [point.captures["ap1"].resolve() for survey in surveys for point in survey.points]
    assert len(surveys) == 3 and all(len(survey.points) >= 5 for survey in surveys)
    assert len(set(captures)) == len(captures)


def test_a_site_without_points_is_trained_on_whole(trained, tmp_path):
    site, out = tmp_path / "site", tmp_path / "out"
    (site / "rounds").mkdir(parents=True)
    shutil.copy(trained.site / "site.toml", site)
    (site / "rounds/day").symlink_to(trained.site / "walk")
    hold_out(site, out)
    assert list(list_rounds(out)) == ["day"] and not (out / "check").exists()
