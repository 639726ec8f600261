"""From a fitted predictor to a checked bundle."""
