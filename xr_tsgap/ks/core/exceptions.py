"""Warnings that users can filter, and the errors that a bootstrap records as failures."""


class UnfittableError(ValueError):
    """The sample has no answers, or holds a row that the fixed parameters rule out."""


class TooLargeError(ValueError):
    """The saturated model would pass `max_patterns` or `max_memory_bytes`."""


class ConvergenceWarning(UserWarning):
    """A fit stopped at `max_iter`, or a result that depends on a fit is unresolved."""


class UnobservedItemWarning(UserWarning):
    """Nobody answered an item, so the data says nothing about its own error rates."""


class ReversedItemWarning(UserWarning):
    """An item has `beta + eta >= 1`: mastering it does not raise the chance of solving it."""


class TooWideError(ValueError):
    """The units in `args[0]` depend on each other too closely; `args[1]` says how."""


class UnlistedError(ValueError, AttributeError):
    """Something needs a list of the states, and the structure is a course."""

    @classmethod
    def of(cls, what: str) -> UnlistedError:
        return cls(
            f"{what} needs a list of the states, which a Course never makes. Use fit_slm, and then "
            "g, predict(...).mastery, log_loss or item_fit; or list the states of a small part "
            "with space_from_prerequisites."
        )
