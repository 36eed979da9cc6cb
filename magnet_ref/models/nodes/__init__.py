"""Node classification.

`classifier` is the estimator. Given `conv` and `q`, it trains one network (`node_fitting`). Otherwise `node_search`
runs a `race` of `candidates` on `folds` of the labels, and `stacking` weighs the best against label `propagation` and a
`linear` model. The result is a `blend`, which `assessment` tests.
"""
