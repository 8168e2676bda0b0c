import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fusion
from fusion.methods.sparse.dictionary import load_dictionary
from fusion.methods.sparse.omp import omp
from support.images import defocused, photograph, psnr, read_image, texture


def textbook_sr(planes, step, settings):
    """One patch at a time, as the papers describe it."""
    dictionary, (rows, cols) = load_dictionary("ksvd"), planes[0].shape
    summed, covered = np.zeros((rows, cols)), np.zeros((rows, cols))
    for top in {*range(0, rows - 7, step), rows - 8}:
        for left in {*range(0, cols - 7, step), cols - 8}:
            place = np.s_[top : top + 8, left : left + 8]
            patches = np.array([plane[place].ravel() for plane in planes])
            means = patches.mean(axis=1, keepdims=True)
            codes = omp(patches - means, dictionary, **settings)
            winner = np.abs(codes.coefficients).sum(axis=1).argmax()
            summed[place] += (codes.rebuild(dictionary) + means)[winner].reshape(8, 8)
            covered[place] += 1
    return summed / covered


@pytest.mark.parametrize("step", [1, 3, 8])
def test_sr_is_the_textbook_algorithm(step):
    planes = [0.2 + texture(21, 30, seed) / 400 for seed in range(3)]
    settings = {"max_atoms": 6, "tolerance": 0.1, "pursuit": "classic"}
    as_printed = {"step": step, "rebuild": "codes", "shortcut": False}
    fused = fusion.fuse(planes, "multi-focus", "sr", **as_printed, **settings)
    assert_allclose(fused, textbook_sr(planes, step, settings), atol=1e-4)


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("frames", [2, 3])
def test_sr_is_6_db_closer_to_the_sharp_photograph_than_the_average(index, frames):
    stack = defocused(photograph(index), frames)
    ours, average = (fusion.fuse(stack, "multi-focus", method) for method in ("sr", "average"))
    assert psnr(ours, photograph(index)) > psnr(average, photograph(index)) + 6


def test_the_result_depends_on_the_dictionary():
    pair = [texture(seed=0), texture(seed=1)]
    learned, fixed = (fusion.fuse(pair, method="sr", dictionary=name) for name in ("ksvd", "dct"))
    assert np.abs(learned.astype(int) - fixed).mean() > 1


def test_a_warm_body_on_textured_ground_stays_bright():
    infrared, visible = np.full((64, 80), 20, np.uint8), texture() // 4
    infrared[12:52, 30:50] = 220
    assert fusion.fuse([infrared, visible], method="sr")[20:44, 37:43].mean() > 210
    assert fusion.fuse([infrared, visible], method="sr", mean="winner")[20:44, 37:43].mean() < 100


def test_the_patch_matrix_of_a_scene_never_exists():
    pair = [texture(400, 400, seed) for seed in range(2)]
    fusion.fuse([image[:16] for image in pair], method="sr")
    tracemalloc.start()
    fusion.fuse(pair, method="sr", step=1, max_atoms=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 400 * 64 * 4 / 4


def mean_scores(pairs, task, metrics):
    scores = []
    for paths in pairs:
        sources = [read_image(path) for path in paths]
        scores.append(fusion.score(sources, fusion.fuse(sources, task, "sr"), metrics))
    return [np.mean([row[name] for row in scores if row[name] is not None]) for name in metrics]


def test_quality_on_tno(shared):
    infrared = sorted((shared / "data/tno-test").glob("IR*"))
    pairs = [(path, path.with_name(path.name.replace("IR", "VIS"))) for path in infrared]
    q_g, hot_target = mean_scores(pairs, "infrared-visible", ["q_g", "hot_target"])
    assert len(pairs) == 38
    assert q_g >= 0.585
    assert hot_target >= 0.95


def test_quality_on_lytro(shared):
    near = sorted((shared / "data/lytro").glob("*-A.jpg"))
    pairs = [(path, path.with_name(path.name.replace("-A", "-B"))) for path in near]
    assert len(pairs) == 20
    assert mean_scores(pairs, "multi-focus", ["q_g"])[0] >= 0.755
