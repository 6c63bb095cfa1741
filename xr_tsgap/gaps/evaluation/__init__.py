"""How well gaps were filled: metrics, scores, rankings and their plots."""
