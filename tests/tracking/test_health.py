"""On a large floor, a walker's own shadow is not taken for drift."""

import numpy as np

from edge.tracking.health import HealthMonitor


def verdicts(power_misfits):
    """`model_fits` each second, while the first of 32 receivers on a 50 m floor has these misfits in turn."""
    monitor = HealthMonitor([f"ap{number}" for number in range(32)])
    monitor.forget_fit(32, 50.0)
    for second, power_misfit in enumerate(power_misfits):
        misfit = np.ones((6, 32, 2))
        misfit[:, 0, 1] = power_misfit
        monitor.observe(misfit)
        yield monitor.report(second, "model", False, np.zeros(32, bool), np.full(32, np.nan)).model_fits


def test_thirty_metres_straight_away_from_a_receiver_are_no_drift():
    assert set(verdicts([6] * 30 + [1] * 60)) == {None, True}


def test_a_receiver_that_is_weak_everywhere_has_drifted():
    assert list(verdicts([6] * 90))[-1] is False
