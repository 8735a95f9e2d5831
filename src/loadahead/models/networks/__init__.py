"""Neural network models: the methods of Sun et al., Yuan et al. and Mu et al., and their baselines.

Terms used throughout this package:

    slot        a time step on the local clock, indexed as in `ScaledSeries`
    origin      the first slot that a forecast predicts; its lead is 0
    deviation   the scaled load minus its seasonal profile (see `DeseasonalizedLoad`)
    window      the deviations in the slots before an origin
    forecaster  the trained object that maps windows to the following deviations
"""
