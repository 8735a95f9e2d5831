"""Chronos-2, zero-shot, with its longest context, the main weather columns and a rest-day flag."""

from loadahead.models.pretrained.chronos import Chronos

from .tasks import ModelConfig

DEFAULT_WEATHER_COLUMN_COUNT = 3
# In Tetouan, temperature alone gives a lower error than three or four columns.
WEATHER_COLUMN_COUNTS = frozendict(tetouan=1)


def configure_chronos(task_name: str) -> ModelConfig:
    """Return the Chronos configuration for the task `task_name`."""
    column_count = WEATHER_COLUMN_COUNTS.get(task_name, DEFAULT_WEATHER_COLUMN_COUNT)
    model = Chronos(precision="bfloat16", weather_columns=column_count)
    return ModelConfig(model, is_subsampled=True)
