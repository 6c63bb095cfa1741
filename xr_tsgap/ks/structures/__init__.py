"""Which sets of items a person can have mastered."""
