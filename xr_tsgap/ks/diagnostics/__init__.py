"""Checks of a fit: identifiability, standard errors, goodness of fit and comparisons."""
