"""Leaving out the files that --exclude names. They stay in the archive, so nothing is pruned."""

import fnmatch
import glob
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from pipelines.archive.pairing import Pairing


def excluded(keys: Iterable[str], globs: Sequence[str]) -> set[str]:
    """A glob names a file or a folder, at any depth. So does a name that merely looks like one."""
    if not globs:
        return set()
    given = {each.removeprefix("./").strip("/") for each in globs}
    forms = (f"*/{form}/*" for each in given for form in {each, glob.escape(each)})
    matches = re.compile("|".join(map(fnmatch.translate, forms))).match
    return {key for key in keys if matches(f"/{key}/")}


def without(pairing: Pairing, left_out: set[str]) -> Pairing:
    """With those files ignored, and any scene for which a manifest names one of them."""
    if not left_out:
        return pairing
    kept = {name: keys for name, keys in pairing.scenes.items() if left_out.isdisjoint(keys)}
    idle = {key for name in pairing.scenes.keys() - kept for key in pairing.scenes[name]}
    idle.difference_update(*kept.values())
    return replace(pairing, scenes=kept, ignored=sorted({*pairing.ignored, *left_out, *idle}))
