"""The estimators: their features, how they choose settings, and how they are saved."""
