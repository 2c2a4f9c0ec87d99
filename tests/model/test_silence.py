"""Which receivers hear a place, as evidence."""

import numpy as np
import pytest

from edge.fingerprint.samples import Samples
from edge.model.silence import Silence
from edge.radio_map.hearing import fit_hearing

CORRIDOR_M = np.column_stack([np.arange(0, 20, 0.5), np.zeros(40)])
ENDS_M = np.array([(2.0, 0), (18.0, 0)])


def survey(second_dbm, **columns):
    """The first receiver hears the whole corridor, and the second at these levels."""
    features = np.zeros((len(CORRIDOR_M), 1, 2, 3))
    features[:, 0, 0, -1], features[:, 0, 1] = -50, np.reshape(second_dbm, (-1, 1))
    return Samples.of(features, CORRIDOR_M, **columns)


def test_a_receiver_that_fades_out_along_a_corridor_is_not_expected_at_its_far_end():
    fading = survey(np.where(CORRIDOR_M[:, 0] < 10, -45 - 4 * CORRIDOR_M[:, 0], np.nan))
    assert fit_hearing(fading, ENDS_M) == pytest.approx(np.array([[1, 1], [1, 0]]), abs=0.05)


def test_floors_are_fitted_apart():
    both = Samples.join([survey(-50), survey(np.nan, floor=np.ones(40, int))])
    assert fit_hearing(both, ENDS_M[[0, 0]], np.array([0, 1]))[1] == pytest.approx([1, 0], abs=0.01)


def test_an_outage_or_a_round_from_before_a_receiver_came_says_nothing_of_its_range():
    assert fit_hearing(survey(np.where(CORRIDOR_M[:, 0] < 10, -50, np.nan)), ENDS_M) is None
    assert fit_hearing(Samples.join([survey(np.nan), survey(-80, session=np.ones(40, int))]), ENDS_M) is None


@pytest.mark.parametrize(
    ("heard", "missed", "frames", "likeliest"),
    [(True, False, 1, [0, 2]), (False, True, 6, [1]), (False, True, 1, [0, 1, 2]), (False, False, 6, [0, 1, 2])],
    ids=["heard", "missed", "one frame lost", "down"],
)
def test_silence_counts_only_of_a_receiver_at_work_that_missed_several_frames(heard, missed, frames, likeliest):
    silence = Silence(np.array([[1.0, 0.0, 1.0]]), inside=2)  # in range, out of it, and beyond the walls
    nats = silence.log_likelihood(np.array([[heard]]), np.array([[missed]]), [frames])[0]
    assert np.flatnonzero(nats > -0.1).tolist() == likeliest
    assert nats[2] > nats[0] + 1 or not (missed and frames > 1)
