"""Makes the present level of a firing alert the usual one."""

import numpy as np

from sidecar.alerts.alert import Alert
from sidecar.alerts.detector.windows import State, View, window_starts

_CHI_SQUARED = 10
"""Two parts of an incident are at different levels when their difference is over about three standard errors."""


def accept(state: State, alert: Alert, minute: int) -> None:
    """Ends the alert. If the incident grew in steps, only the last step becomes the baseline."""
    timeline = View(state, np.array([state.history.rows[alert.watch]]), minute).whole()
    since, candidates = alert.start, window_starts(np.array([minute]))[0]
    while (cuts := candidates[candidates > since]).size:
        before = (timeline.before(0, cuts) - timeline.before(0, np.array([since])))[:2]
        after = (timeline.before(0, np.array([minute])) - timeline.before(0, cuts))[:2]
        answers, loss = before + after
        excess = after[1] * before[0] - before[1] * after[0]
        chi_squared = excess**2 * answers / (before[0] * after[0] * loss * (answers - loss) + 1)
        if chi_squared.max() < _CHI_SQUARED:
            break
        since = int(cuts[chi_squared.argmax()])
    alert.level_since = since
    alert.close(minute, "accepted")
