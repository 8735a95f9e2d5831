"""`linear`, the fast model: an ensemble of adaptive ridge regressions."""

from dataclasses import dataclass
from typing import override

from loadahead.messages import Message
from loadahead.models.base import DirectModel, FittedState, RollingOriginPredictions
from loadahead.models.ensemble.combination import combine_members
from loadahead.models.ensemble.postprocessing import postprocess_predictions
from loadahead.models.ensemble.ridge import RIDGE_MEMBERS
from loadahead.models.features.covariate_statistics import describe_delays
from loadahead.models.features.origin_lead_matrix import OriginLeadMatrix
from loadahead.models.features.regression_dataset import FeatureSchema, RegressionDataset
from loadahead.models.features.robust_weights import declare_huber_refit_count
from loadahead.models.features.scaled_series import ScaledSeries
from loadahead.models.protocol import Task


@dataclass(frozen=True, kw_only=True)
class Linear(DirectModel[FeatureSchema]):
    """Three ridge regressions with fixed penalties, averaged by their recent errors.

    The regressions are cheap, so a fit only selects the features and each prediction solves them.

    Attributes:
        huber_refit_count: The approximate number of refits, over the history, of the pilot
            regression that down-weights outliers.
    """

    huber_refit_count: int = declare_huber_refit_count()

    @override
    def fit_parameters(self, series: ScaledSeries, task: Task) -> FeatureSchema:
        return FeatureSchema.from_series(series)

    @override
    def get_fit_messages(self, state: FittedState[FeatureSchema]) -> tuple[Message, ...]:
        return describe_delays(state.parameters.covariate_statistics)

    @override
    def predict_all_origins(
        self, schema: FeatureSchema, matrix: OriginLeadMatrix
    ) -> RollingOriginPredictions:
        dataset = RegressionDataset.from_matrix(
            matrix, schema, self.huber_refit_count, compress_holidays=True
        )
        predictions = {member.name: member.predict(dataset) for member in RIDGE_MEMBERS}
        return postprocess_predictions(dataset, combine_members(dataset, predictions))
