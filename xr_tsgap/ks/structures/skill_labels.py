"""Short texts that name the states of a Q-matrix by their skills."""

from collections import Counter
from collections.abc import Iterator

from xr_tsgap.ks.structures.skills import SkillMap

MOST_COMPARED = 5000
SHORTEST_NAME = 8


class SkillLabels:
    """Texts such as "add + carry" and "add, maybe carry".

    A text that could stand for two states ends in the state's position, as in "add #3".
    """

    def __init__(self, skill_map: SkillMap, n_states: int) -> None:
        self.skill_map, self.n_states = skill_map, n_states
        self.names = [" ".join(str(skill).split()) for skill in skill_map.skills]
        self.uses: dict[int, Counter[str]] = {}

    def label(self, position: int, width: int) -> str:
        position = range(self.n_states)[position]
        # Comparing more texts would make printing slow, so larger structures number them all.
        if self.n_states <= MOST_COMPARED:
            if width not in self.uses:
                self.uses[width] = Counter(self._fitted(k, width) for k in range(self.n_states))
            text = self._fitted(position, width)
            if self.uses[width][text] == 1 and "#" not in text:
                return text
        number = f" #{position}"
        return self._fitted(position, width - len(number)) + number

    def _fitted(self, position: int, width: int) -> str:
        # A text that is too wide would be cut by the caller, and might lose its "maybe".
        for text in self._texts(position, width):
            if len(text) <= width:
                break
        return text

    def _texts(self, position: int, width: int) -> Iterator[str]:
        """Texts for one state, from the fullest to the shortest."""
        held, doubtful = (part.tolist() for part in self.skill_map.skills_of(position))
        sure, maybe = ([self.names[k] for k in part] for part in (held, doubtful))
        # The first state is the one of a person without skills. Any other takes some skill.
        none = "no skills" if position == 0 else ""

        def text(certain: str, uncertain: str) -> str:
            return ", ".join(filter(None, [certain or none, uncertain and f"maybe {uncertain}"]))

        yield text(" + ".join(sure), ", ".join(maybe))
        if sure and not maybe:
            lacking = [self.names[k] for k in sorted(set(range(len(self.names))) - set(held))]
            yield f"all but {', '.join(lacking)}" if lacking else "all skills"
        others = _count(len(maybe), "other" if sure else "skill")
        yield text(" + ".join(sure), others)
        room = (width - len(text("", others))) // max(len(sure), 1) - len(" + ")
        if room >= SHORTEST_NAME:
            clipped = [name if len(name) <= room else f"{name[: room - 2]}.." for name in sure]
            yield text(" + ".join(clipped), others)
        for shown in range(min(len(sure) - 1, width // 4), 0, -1):
            yield text(" + ".join([*sure[:shown], f"{len(sure) - shown} more"]), others)
        yield text(_count(len(sure), "skill"), others)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number > 1)}" if number else ""
