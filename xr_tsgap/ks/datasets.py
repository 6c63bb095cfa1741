"""Public data sets. They are fetched on first use, and are not part of this package."""

import warnings
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import pandas as pd

from xr_tsgap._messages import import_extra
from xr_tsgap.ks.data.labels import item_index

PROBABILITY_URL = (
    "https://raw.githubusercontent.com/cran/pks/"
    "8656671416966750fae701b73228391ede0a7b9f/data/probability.rda"
)
PROBABILITY_HASH = "sha256:cc0b0cd60074402a3b913078073f9584360d697f6c973758de23f02ca70d13df"

# For problems 1 to 12: the skills that the design asks for, then any other set that would do.
SKILLS = ["cp", "id", "pb", "un"]
SKILL_SETS = [
    ["pb"],
    ["cp", "un"],
    ["un", "cp"],
    ["id"],
    ["cp pb"],
    ["cp pb", "pb un"],
    ["pb un", "cp pb"],
    ["pb un"],
    ["id pb"],
    ["cp id"],
    ["cp id pb"],
    ["id pb un", "cp id pb"],
]
ITEMS = [f"b1{number:02}" for number in range(1, len(SKILL_SETS) + 1)]


@dataclass(frozen=True, eq=False, repr=False)
class ProbabilityStudy:
    """Twelve problems in probability theory, before and after a lesson.

    All the tables of people share one index, so pretest and posttest are paired. Both tests name
    their parallel problems `b101` to `b112`, so one structure fits either.

    Attributes
    ----------
    pretest, posttest
        Person by item. Those who dropped out have a blank posttest.
    people
        `mode` (lab or online), `learnobj` (the lesson), `sex`, `age`, `educat`, `fos`, `semester`.
    qmatrix
        Item by skill: complementary events (`cp`), independence (`id`), classical probability
        (`pb`) and unions (`un`).
    skill_multimap
        The same, with further rows for other ways to solve a problem.
    """

    pretest: pd.DataFrame
    posttest: pd.DataFrame
    people: pd.DataFrame
    qmatrix: pd.DataFrame
    skill_multimap: pd.DataFrame

    def __repr__(self) -> str:
        fields = "pretest, posttest, people, qmatrix, skill_multimap"
        return f"<ProbabilityStudy of {len(self.people)} people: {fields}>"


def load_probability(
    path: str | PathLike[str] | None = None, *, omissions: bool = False
) -> ProbabilityStudy:
    """The study of Anselmi and Wickelmaier (2010), from the R package pks (GPL 2 or later).

    It needs the `data` extra.

    Parameters
    ----------
    path
        A local `probability.rda`. By default a fixed version is downloaded once, checked against
        its checksum and kept in the user's cache folder.
    omissions
        Leave an unanswered problem blank. By default it is scored wrong, as in pks.

    Returns
    -------
    ProbabilityStudy

    Examples
    --------
    >>> ks.datasets.load_probability().pretest.shape  # doctest: +SKIP
    (504, 12)
    """
    rdata = import_extra("rdata", "data")
    if path is None:
        pooch = import_extra("pooch", "data")
        cache = pooch.os_cache("xr-tsgap")
        path = pooch.retrieve(PROBABILITY_URL, PROBABILITY_HASH, "probability.rda", cache)
    with warnings.catch_warnings():
        # The file declares no text encoding, and has a column of times that is not needed.
        warnings.filterwarnings("ignore", category=UserWarning, module="rdata")
        try:
            table = rdata.read_rda(Path(path))["probability"].rename(columns=str)
        except (KeyError, NotImplementedError, ValueError) as error:
            raise ValueError(f"{path} is not the probability.rda of the R package pks.") from error
    table.index = pd.Index(table["case"].astype(str), name="case")

    tests = []
    for test in "12":
        scores, raw = (table.filter(regex=rf"^{kind}{test}\d\d$") for kind in "bp")
        scores = scores.mask(raw.isna().to_numpy()) if omissions else scores
        tests.append(scores.set_axis(item_index(ITEMS), axis=1))
    people = table[["mode", "learnobj", "sex", "age", "educat", "fos", "semester"]]
    rows = [(item, way) for item, ways in zip(ITEMS, SKILL_SETS, strict=True) for way in ways]
    multimap = pd.DataFrame(
        [[int(skill in way.split()) for skill in SKILLS] for _, way in rows],
        item_index(item for item, _ in rows),
        pd.Index(SKILLS, name="skill"),
    )
    qmatrix = multimap[~multimap.index.duplicated()]
    return ProbabilityStudy(tests[0], tests[1], people, qmatrix, multimap)
