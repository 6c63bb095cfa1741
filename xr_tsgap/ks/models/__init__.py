"""Parameters without data: priors, treatments of blanks, constraints, prediction and simulation."""
