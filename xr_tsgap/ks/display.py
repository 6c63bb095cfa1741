"""A fit as a short table, in text and in HTML."""

from html import escape

import numpy as np
import pandas as pd

from xr_tsgap.ks.core.rank import is_in_reach
from xr_tsgap.ks.diagnostics.uncertainty import BOUNDARY, FIXED, UNIDENTIFIED, Diagnosed
from xr_tsgap.ks.structures.course import count_in_words

MOST_ITEMS, MOST_STATES, WIDEST_LABEL = 30, 10, 48
MARKS = {FIXED: "=", BOUNDARY: "^", UNIDENTIFIED: "?"}
LEGEND = {FIXED: "= fixed", BOUNDARY: "^ on the boundary", UNIDENTIFIED: "? not identified"}


def as_text(fit: Diagnosed) -> str:
    heading, tables, notes = _parts(fit)
    blocks = ["\n".join(heading), *(_aligned(table) for table in tables), "\n".join(notes)]
    return "\n\n".join(filter(None, blocks))


def as_html(fit: Diagnosed) -> str:
    heading, tables, notes = _parts(fit)
    first, last = (f"<p>{'<br>'.join(map(escape, lines))}</p>" for lines in (heading, notes))
    # The class keeps MathJax from reading dollar signs in labels.
    body = "".join(table.to_html(index=False, border=0) for table in tables)
    return f'<div class="tex2jax_ignore mathjax_ignore">{first}{body}{last}</div>'


def _parts(fit: Diagnosed) -> tuple[list[str], list[pd.DataFrame], list[str]]:
    values, n_items, n_states = fit.named_values(), len(fit.items), fit.structure.n_states
    checked = has_quick_errors(fit.overall)
    marked: set[int] = set()

    def column(name: str, rows: np.ndarray) -> list[str]:
        if not checked:
            return [f"{value:.3f}" for value in values[name][rows]]
        status, std_error, _ = (part[rows] for part in fit.precision[name])
        marked.update(status.tolist())
        return list(map(_cell, values[name][rows], status, std_error, strict=True))

    items = np.arange(min(n_items, MOST_ITEMS))
    n_levels = fit.spec.prior.n_levels
    by_item = {name: column(name, items) for name in values if _is_by_item(fit, name)}
    others = []
    if "pi" in values:
        states = np.argsort(-values["pi"], kind="stable")[:MOST_STATES]
        names = [_short(fit.structure.short_label(k, WIDEST_LABEL)) for k in states.tolist()]
        others.append({"state": names, "pi": column("pi", states)})
    if n_levels > 1:
        by_item |= {f"g {k + 1}": column("g", k * n_items + items) for k in range(n_levels)}
        shares = fit.level_shares
        others.append(
            {"level": list(map(str, shares.index)), "share": [f"{s:.3f}" for s in shares]}
        )
    elif (name := fit.spec.prior.parameter) not in ("pi", *by_item):
        labels = fit.spec.prior.labels_of(name)[:MOST_ITEMS]
        others.append(
            {"label": list(map(_short, labels)), name: column(name, np.arange(len(labels)))}
        )
    tables = list(
        map(pd.DataFrame, [{"item": [_short(fit.items[q]) for q in items], **by_item}, *others])
    )
    notes = [", ".join(text for status, text in LEGEND.items() if status in marked)]
    if not checked:
        notes.append(_why_no_errors(fit.overall))
    if fit.overall is not fit:
        notes.append("The groups are small, so these values come from the fit without them.")
    if n_items > MOST_ITEMS:
        notes.append(f"The first {MOST_ITEMS} items are shown; see beta and eta for all.")
    if "pi" in values and n_states > MOST_STATES:
        notes.append(f"The {MOST_STATES} likeliest states are shown; see pi for all.")
    return _heading(fit), tables, [note for note in notes if note]


def has_quick_errors(fit: Diagnosed) -> bool:
    """Whether standard errors are at hand, or take only a fraction of a second."""
    if "precision" in vars(fit):
        return True
    size, (n_rows, n_columns) = fit.spec.size, fit.patterns.answers.shape
    n_states = fit.spec.prior.n_listed
    work = (n_rows + 6 * size) * (size**2 + n_columns**2 * n_states / 4)
    return fit.whole_counts and size <= 500 and n_states <= 2000 and work < 3e9


def _why_no_errors(fit: Diagnosed) -> str:
    if not fit.whole_counts:
        return "Fractional counts give no standard errors; for sampling weights, use weights=."
    if not is_in_reach(fit.spec):
        return "There are too many parameters to check which are identified."
    return "Call summary() for the standard errors, and to see what is identified."


def _is_by_item(fit: Diagnosed, name: str) -> bool:
    return name != "pi" and (
        name not in fit.spec.prior.places or tuple(fit.spec.prior.labels_of(name)) == fit.items
    )


def _heading(fit: Diagnosed) -> list[str]:
    ending = "converged" if fit.converged else "NOT converged"
    people = f"{fit.n_respondents:,.10g} people"
    if fit.n_informative < fit.n_respondents:
        people += f" ({fit.n_informative:,.10g} informative)"
    return [
        f"{fit.family} by {fit.method}, blanks {fit.spec.treatment.in_words}: "
        f"{ending} after {fit.n_iterations} iteration{'s' * (fit.n_iterations != 1)}",
        f"{people}, {len(fit.items)} items, {count_in_words(fit.structure.n_states)} states, "
        f"{fit.npar:,} parameters",
        f"log likelihood {fit.log_likelihood:.2f}, AIC {fit.aic:.1f}, BIC {fit.bic:.1f}",
    ]


def _cell(value: float, status: int, std_error: float) -> str:
    if status == UNIDENTIFIED:
        return f"{value:.2f}  ?"
    suffix = MARKS.get(status, "" if np.isnan(std_error) else f"({std_error:.3f})")
    return f"{value:.3f} {suffix}".rstrip()


def _short(label: object) -> str:
    text, half = str(label), WIDEST_LABEL // 2 - 2
    return text if len(text) <= WIDEST_LABEL else f"{text[:half]} .. {text[-half:]}"


def _aligned(table: pd.DataFrame) -> str:
    lines = [table.columns.tolist(), *table.to_numpy().tolist()]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines
    )
