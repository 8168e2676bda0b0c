"""A dictionary of the scene in hand, learned in a fraction of a second."""

from collections import deque
from collections.abc import Sequence

import numpy as np

from fusion.errors import InputError
from fusion.method import Window
from fusion.methods.sparse.dictionary import Dictionary
from fusion.methods.sparse.learning.recipes import bundled_recipe

_PATCHES_PER_ATOM = 16
_ROUNDS = 4


def learn_from_scene(name: str, windows: Sequence[Window]) -> Dictionary | None:
    """Follow a bundled dictionary's recipe, shortened. None if the scene has too little texture."""
    recipe, random = bundled_recipe(name), np.random.default_rng(0)
    recipe = recipe.model_copy(update={"rounds": recipe.rounds and _ROUNDS})
    examples = recipe.sample(windows, _PATCHES_PER_ATOM * recipe.atom_count, random)
    try:
        [(dictionary, _)] = deque(recipe.learn(examples), maxlen=1)
    except InputError:
        return None
    return dictionary
