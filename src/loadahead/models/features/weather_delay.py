"""Detection of sun and wind data whose clock differs from the load's, as in a wrong time zone.

Generation behind the meter follows the weather within minutes. So if the load matches the weather
of some hours earlier or later far better than the simultaneous weather, the timestamps are off.
"""

import numpy as np

from loadahead.arrays import Floats

# The kinds that drive generation, and those that are taken to share their clock.
GENERATION_KINDS = ("irradiance", "wind_speed")
DELAYED_KINDS = (*GENERATION_KINDS, "cloud_cover", "wind_direction")
MAX_DELAY_HOURS = 12
# Changes over this many hours are compared. Levels vary too slowly to locate a delay.
CHANGE_HOURS = 6
# The fraction of the load's residual variance that a delay must remove. On four weeks of load
# without generation, chance removes up to about 8%.
MIN_VARIANCE_REDUCTION = 0.1
# The fraction by which its variance may exceed that of the best fit with effects of either sign.
MAX_VARIANCE_EXCESS = 0.02
# A shorter history gives too many false detections.
MIN_DAY_COUNT = 14


def estimate_weather_delay(load: Floats, drivers: list[Floats], hours_per_day: int) -> int:
    """Return the number of hours by which `load` lags `drivers`, or 0 without strong evidence.

    Args:
        load: Consecutive hourly values, with NaN for gaps.
        drivers: The values of each covariate of `GENERATION_KINDS` at the same times.
        hours_per_day: The number of values in a day.
    """

    def compute_changes(values: Floats) -> Floats:
        """Remove the daily cycle and the level."""
        daily_changes = values[hours_per_day:] - values[:-hours_per_day]
        return daily_changes[CHANGE_HOURS:] - daily_changes[:-CHANGE_HOURS]

    if not drivers:
        return 0
    predictors = np.column_stack([compute_changes(values) for values in drivers])
    targets = compute_changes(load)
    is_complete = np.isfinite(targets) & np.isfinite(predictors).any(axis=1)
    is_complete[:MAX_DELAY_HOURS] = is_complete[-MAX_DELAY_HOURS:] = False
    rows, predictors = np.flatnonzero(is_complete), np.nan_to_num(predictors)
    if len(rows) < MIN_DAY_COUNT * hours_per_day:
        return 0

    variances, free_variances, targets = {}, [], targets[rows]
    for delay in range(-MAX_DELAY_HOURS, MAX_DELAY_HOURS + 1):
        delayed = predictors[rows - delay]
        coefficients = np.linalg.lstsq(delayed, targets)[0]
        free_variances.append(np.mean((targets - delayed @ coefficients) ** 2))
        # Generation lowers the load. A positive effect, such as solar heating, may really lag.
        variances[delay] = np.mean((targets - delayed @ np.minimum(coefficients, 0)) ** 2)
    best_delay = min(variances, key=variances.__getitem__)
    # A positive effect resembles a negative one that is `CHANGE_HOURS` away, so it must fit worse.
    is_evident = variances[best_delay] < min(
        (1 - MIN_VARIANCE_REDUCTION) * variances[0], (1 + MAX_VARIANCE_EXCESS) * min(free_variances)
    )
    # An hour's difference can come from the panels' orientation, and the features span it.
    return best_delay if is_evident and abs(best_delay) > 1 else 0
