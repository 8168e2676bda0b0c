import numpy as np
import pytest

import fusion
from fusion.scene.registration.geometry import gaps_between
from fusion.scene.registration.points import Points
from support.lenses import view

GRID, SHAPE = (480, 640), (240, 320)
LATTICE = [(x, y) for x in (130, 320, 510) for y in (100, 240, 380)]


def clicked(truth, places):
    x, y = np.array(places, float).T
    return {"points": np.c_[x, y, np.transpose(truth(x + 0.5, y + 0.5)) - 0.5].tolist()}


@pytest.mark.parametrize(
    ("places", "bend"),
    [(LATTICE[::8], 0), (LATTICE[::4], 0), (LATTICE[::2], 0), (LATTICE, 0.05)],
    ids=["two", "on a line", "five", "nine, of a lens that bends"],
)
def test_points_give_the_transform_that_they_were_taken_from(places, bend):
    truth = view(GRID, SHAPE, bend=bend)
    found = Points.checked(clicked(truth, places)).transform(GRID, SHAPE)
    assert gaps_between(truth, found, GRID, SHAPE).max() < 0.05


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        ({"points": [[1, 2, 3, 4]]}, "two points or more"),
        ({"points": [[1, 2, 3], [4, 5, 6]]}, "x, y, X, Y"),
        ({"point": [[1, 2, 3, 4], [9, 9, 9, 9]]}, "x, y, X, Y"),
        ({"points": [[1, 2, 3, 4], [9, 9, 3, 4]]}, "too close together"),
        ({"points": [[1, 2, 3, 4], [9, 9, 90, 9]]}, "point 2 .* outside .* 32x24 and 16x12"),
    ],
)
def test_points_that_cannot_be_right_are_refused(table, problem):
    with pytest.raises(fusion.NightfuseError, match=problem):
        fusion.fuse([np.zeros((12, 16)), np.zeros((24, 32))], method="average", register=table)
