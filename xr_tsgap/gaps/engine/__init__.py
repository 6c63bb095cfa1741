"""The stages of a simulation, on arrays without labels: survey, plan and draw."""
