"""Link prediction.

`predictor` is the estimator. `link_search` trains its network on the links that `sampling` hides, and `walk_fitting`
trains the `walk_head`. `link_scoring` applies both, with `ranking` for the best targets and `heuristics` as
baselines.
"""
