"""From responses to parameters: starts, estimators, and the fit that they produce."""
