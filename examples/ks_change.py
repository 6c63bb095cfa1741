"""What a lesson on probability taught, from a pretest and a posttest with dropouts.

Pass a local probability.rda, or let it be downloaded.
"""

import sys

from xr_tsgap import ks

study = ks.datasets.load_probability(*sys.argv[1:2])
structure = ks.KnowledgeStructure.from_qmatrix(study.qmatrix)
stayed = study.posttest.dropna()

changes = {
    "both tests": ks.fit_change(structure, study.pretest.loc[stayed.index], stayed),
    "everyone": ks.fit_change(structure, study.pretest, study.posttest),
    "no forgetting": ks.fit_change(structure, study.pretest, study.posttest, forgetting=False),
}
for name, change in changes.items():
    lower, upper = change.gain_interval()
    print(f"{name}: a gain of {change.gain:.2f} items, from {lower:.2f} to {upper:.2f}")
print(changes["everyone"].gain_by_skill.round(2))
