"""Neither a walker's own shadow nor one badly mapped aisle is taken for drift."""

import numpy as np

from edge.tracking.health import HealthMonitor


def verdicts(power_misfits):
    """`model_fits` each second, while the first of 32 receivers on a 50 m floor has these misfits in turn."""
    monitor = HealthMonitor([f"ap{number}" for number in range(32)])
    monitor.forget_fit(32, 50.0)
    for second, power_misfit in enumerate(power_misfits):
        misfit = np.ones((6, 32, 2))
        misfit[:, 0, 1] = power_misfit
        monitor.observe(misfit, np.tile([second % 50, 0.0], (6, 1)))
        yield monitor.report(second, "model", False, np.zeros(32, bool), np.full(32, np.nan)).model_fits


def test_thirty_metres_straight_away_from_a_receiver_are_no_drift():
    assert set(verdicts([6] * 30 + [1] * 60)) == {None, True}


def test_a_receiver_that_is_weak_everywhere_has_drifted():
    assert list(verdicts([6] * 90))[-1] is False


def fits_after(*minutes):
    """`model_fits` after a minute for each (misfit of one receiver, length in metres of the stretch that is paced)."""
    monitor = HealthMonitor(["ap1", "ap2", "ap3"])
    monitor.forget_fit(3, 10.0)
    for second, (direction_misfit, length_m) in enumerate(np.repeat(minutes, 60, axis=0)):
        misfit = np.ones((6, 3, 2))
        misfit[:, 0, 0] = direction_misfit
        monitor.observe(misfit, np.tile([second % length_m, 0.0], (6, 1)))
        health = monitor.report(second, "model", False, np.zeros(3, bool), np.full(3, np.nan))
    return health.model_fits


def test_a_misfit_on_a_short_stretch_must_be_larger_to_count():
    assert (fits_after((2, 3)), fits_after((2, 20)), fits_after((4, 3))) == (True, False, False)


def test_pacing_does_not_end_a_drift():
    assert fits_after((2, 20), (2, 1)) is False
