"""Make a scene from the files and band sets that share a name."""

from collections.abc import Collection, Iterable, Sequence
from operator import itemgetter

from pipelines.archive.draft import Draft, rivalry
from pipelines.archive.layouts.bands import Choice
from pipelines.archive.layouts.bandsets import BandSet, in_product
from pipelines.archive.layouts.readings import Reading
from pipelines.formats.kinds import KINDS, kind_of
from pipelines.words import without_extension

Candidate = tuple[Reading, str]
_KEY = itemgetter(1)


class Matcher:
    """Settles scenes. A band set takes part under a stand-in key, as if it were a file."""

    def __init__(self, roles: Sequence[str], band_sets: Iterable[BandSet], draft: Draft) -> None:
        self.roles, self._in_order = roles, itemgetter(*roles)
        # No image has a number for an extension, so a stand-in is never a real key.
        self.band_sets = {f"{each.path}.{index}": each for index, each in enumerate(band_sets)}
        self._draft = draft
        self._stand_ins_of: dict[str, list[str]] = {}
        for stand_in, band_set in self.band_sets.items():
            for key in band_set.choice.keys:
                self._stand_ins_of.setdefault(key, []).append(stand_in)
        # Keys and stand-ins that are in a scene.
        self.used = set() if self.band_sets else draft.paired

    def able_to_fill(self, role: str, keys: list[str]) -> list[str]:
        """A band set has one role, whatever other role words its path holds."""
        if not (sets := self.band_sets):
            return keys
        return [key for key in keys if key not in sets or sets[key].role == role]

    def is_visit(self, key: str) -> bool:
        return key in self.band_sets and self.band_sets[key].is_visit

    def settle(
        self, found: Sequence[Candidate], named_by: int, slices: Sequence[Candidate] = ()
    ) -> None:
        """Make a scene if every role has one best candidate; role number `named_by` names it.

        `slices` are more products of the first role's pass.
        """
        if chosen := self._choose(found):
            reading, key = chosen[named_by]
            name, keys = reading.name(key), tuple(map(_KEY, chosen))
            if self.band_sets:
                self._add_with_bands(name, keys, tuple(map(_KEY, slices)))
            else:
                self._draft.add(name, keys)

    def leave_out(self, keys: Iterable[str], reason: str) -> None:
        """Give a reason to plain files and visits. Other band files get theirs last."""
        for key in keys:
            if self.is_visit(key):
                self._refuse([key], self.band_sets[key].choice.fault or reason)
            elif key not in self.band_sets and key not in self._stand_ins_of:
                self._draft.refuse([key], reason)

    def explain_band_sets(self) -> None:
        """Say why the band sets that met no partner are in no scene."""
        for band_set in sorted(self.band_sets.values(), key=lambda each: (each.path, each.role)):
            keys, fault = band_set.choice
            self._draft.refuse(keys, fault or no_partner(band_set.role, self.roles))

    def _choose(self, found: Sequence[Candidate]) -> Sequence[Candidate]:
        by_role = {}
        for candidate in found:
            by_role[candidate[0].role] = candidate
        if len(by_role) < len(self.roles):
            return []
        if len(found) > len(self.roles):
            for role in self.roles:
                if not (best := self._best(role, found)):
                    return []
                by_role[role] = best
        chosen = self._in_order(by_role)
        # CT can take either role, but not both at once.
        return chosen if chosen[0][1] != chosen[-1][1] else []

    def _best(self, role: str, found: Sequence[Candidate]) -> Candidate | None:
        own = [(reading, key) for reading, key in found if reading.role == role]
        own = [each for each in own if not self._choice(each[1]).fault] or own
        rank = min(reading.rank for reading, _ in own)
        best = {key: reading for reading, key in own if reading.rank == rank}
        if copy := _jpeg_of_tiff(best):
            self._draft.ignore(copy)
            del best[copy]
        if len({self._choice(key) for key in best}) > 1:
            self._refuse((key for _, key in found), rivalry(role, map(self.shown, best)))
            return None
        winner = min(best)
        losers = (key for _, key in own if key != winner)
        self._refuse(losers, f"{self.shown(winner)} is a closer match for {role}")
        return best[winner], winner

    def _add_with_bands(self, name: str, chosen: Sequence[str], slices: Sequence[str]) -> None:
        choices = [self._choice(key) for key in chosen]
        first, others = choices[0], map(self._choice, slices)
        alike = (each for each in others if len(each.keys) == len(first.keys) and not each.fault)
        choices[0] = first._replace(keys=sum((each.keys for each in alike), first.keys))
        keys = [key for choice in choices for key in choice.keys]
        if self.is_visit(chosen[-1]) and (info := in_product(keys[-1])):
            name = name[: name.rfind("/") + 1] + info.product_name  # Many tiles share a date.
        if fault := next((choice.fault for choice in choices if choice.fault), None):
            leads = any(self.band_sets[key].is_hopeless for key in chosen if key in self.band_sets)
            self._draft.refuse(keys, fault, leads=leads)
        elif self._draft.add_roles(name, [choice.keys for choice in choices]):
            self.used.update(keys, *(self._stand_ins_of.get(key, ()) for key in keys))

    def _choice(self, key: str) -> Choice:
        return self.band_sets[key].choice if key in self.band_sets else Choice((key,))

    def shown(self, key: str) -> str:
        return next(iter(self._choice(key).keys), key.rpartition(".")[0])

    def _refuse(self, keys: Iterable[str], reason: str) -> None:
        for key in keys:
            self._draft.refuse(self._choice(key).keys, reason)


def _jpeg_of_tiff(keys: Collection[str]) -> str | None:
    """A camera may save a shot as both. The TIFF has the sensor's own values."""
    by_kind = {kind_of(key): key for key in keys}
    is_one_shot = len(keys) == 2 and len(set(map(without_extension, keys))) == 1
    return by_kind.get(KINDS["jpeg"]) if is_one_shot and KINDS["tiff"] in by_kind else None


def no_partner(role: str, roles: Sequence[str]) -> str:
    missing = " and ".join(other for other in roles if other != role)
    return f"no {missing} image matches its name and folder"
