"""Each metric against its formula, written out plainly, and against answers known in advance."""

import math

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from fusion.metrics import METRICS, measure


def filtered(image, window):
    return np.einsum("ijkl,kl->ij", sliding_window_view(image, window.shape), window)


def entropy(*images):
    _, counts = np.unique(sum(256**i * image for i, image in enumerate(images)), return_counts=True)
    return -np.sum(counts / counts.sum() * np.log2(counts / counts.sum()))


def pearson(x, y):
    return np.corrcoef(x.ravel(), y.ravel())[0, 1]


def mean_gradient(a, b, f):
    down, across = np.gradient(f)
    return np.sqrt((down**2 + across**2) / 2).sum() / ((f.shape[0] - 1) * (f.shape[1] - 1))


def sobel(image):
    window = np.outer([1, 2, 1], [-1, 0, 1])
    dx, dy = filtered(np.pad(image, 1), window), filtered(np.pad(image, 1), window.T)
    tangent = np.divide(-dy, dx, out=np.full_like(dx, np.inf), where=dx != 0)
    return np.sqrt(dx**2 + dy**2), np.arctan(tangent)


def edge_transfer(a, b, f):
    gf, af = sobel(f)
    kept = present = 0
    for g, angle in (sobel(a), sobel(b)):
        ratio = np.divide(np.minimum(g, gf), np.maximum(g, gf), out=np.ones_like(g), where=g != gf)
        match = 1 - abs(angle - af) / (np.pi / 2)
        q = 0.9994 / (1 + np.exp(15 * (0.5 - ratio))) * 0.9879 / (1 + np.exp(22 * (0.8 - match)))
        kept, present = kept + (q * g).sum(), present + g.sum()
    return kept / present


def information(x, y, window):
    mx, my = filtered(x, window), filtered(y, window)
    vx, vy = filtered(x * x, window) - mx**2, filtered(y * y, window) - my**2
    cxy = filtered(x * y, window) - mx * my
    gain = np.where((vx < 1e-10) | (vy < 1e-10) | (cxy < 0), 0, cxy / (vx.clip(0) + 1e-10))
    vx[vx < 1e-10] = 0
    residual = np.maximum(vy - gain * cxy, 1e-10)
    return gain, np.log10([1 + gain**2 * vx / (residual + 325.125), 1 + vx / 325.125])


def visual_fidelity(a, b, f):
    shares = []
    for size in (17, 9, 5, 3):
        di, dj = np.indices((size, size)) - size // 2
        window = np.exp(-(di**2 + dj**2) / (2 * (size / 5) ** 2))
        window /= window.sum()
        if size != 17:
            a, b, f = (filtered(image, window)[::2, ::2] for image in (a, b, f))
        (gain_a, from_a), (gain_b, from_b) = information(a, f, window), information(b, f, window)
        kept, present = (np.where(gain_a < gain_b, from_a, from_b) + 1e-7).sum(axis=(1, 2))
        shares.append(kept / present)
    return np.average(shares, weights=[1, 0, 0.15, 1])


def hot_target(a, b, f):
    hot = (a >= np.percentile(a, 99)) & (a - b >= 50)
    return f[hot].mean() / a[hot].mean() if hot.sum() >= 20 else None


def steps(f):
    return np.diff(f, axis=0), np.diff(f, axis=1)


FORMULAS = {
    "en": lambda a, b, f: entropy(f),
    "sd": lambda a, b, f: f.std(),
    "sf": lambda a, b, f: np.sqrt(sum((d**2).sum() for d in steps(f)) / f.size),
    "mg": mean_gradient,
    "psnr": lambda a, b, f: np.mean(
        [10 * np.log10(255**2 / np.mean((x - f) ** 2)) for x in (a, b)]
    ),
    "viff": visual_fidelity,
    "mi": lambda a, b, f: sum(entropy(x) + entropy(f) - entropy(x, f) for x in (a, b)),
    "q_g": edge_transfer,
    "scd": lambda a, b, f: pearson(f - b, a) + pearson(f - a, b),
    "hot_target": hot_target,
    "sf_uint8": lambda a, b, f: np.sqrt(
        sum((d.clip(0) ** 2).clip(0, 255).mean() for d in steps(f))
    ),
}


# The smallest size for viff, one pixel past a tile, and several tiles each way.
@pytest.mark.parametrize("shape", [(41, 42), (129, 257), (290, 531)], ids=str)
@pytest.mark.parametrize("name", METRICS)
def test_metric_follows_its_formula(make_scene, name, shape):
    sources, fused = make_scene(*shape)
    expected = FORMULAS[name](*(plane.astype(float) for plane in (*sources, fused)))

    score = measure(sources, fused, name)[name]

    assert score == pytest.approx(expected, rel=1e-6 if name == "q_g" else 1e-9)


def test_viff_survives_the_highest_possible_contrast():
    board = (np.indices((60, 300)).sum(axis=0) % 2 * 255).astype(np.uint8)

    assert measure([board, board], board, "viff")["viff"] == pytest.approx(1)


def test_a_perfect_copy_gets_the_known_scores(make_scene):
    _, image = make_scene()

    scores = measure([image, image], image)

    assert scores["psnr"] == math.inf
    assert scores["mi"] == pytest.approx(2 * scores["en"])
    assert scores["viff"] == pytest.approx(1)
    assert scores["q_g"] == pytest.approx(0.9748, abs=1e-4)
    assert scores["scd"] == 0


def test_a_ramp_through_all_levels_gets_the_known_scores():
    ramp = np.tile(np.arange(256, dtype=np.uint8), (5, 1))

    assert measure([ramp], ramp, "en,sd,sf,sf_uint8") == pytest.approx(
        {"en": 8, "sd": math.sqrt((256**2 - 1) / 12), "sf": math.sqrt(255 / 256), "sf_uint8": 1}
    )
    assert measure([ramp], ramp[:, ::-1], "sf_uint8") == {"sf_uint8": 0}


def test_the_sum_of_the_sources_has_the_highest_scd(make_scene):
    a, b = (source // 2 for source in make_scene()[0])

    assert measure([a, b], a + b, "scd")["scd"] == pytest.approx(2)


def test_counts_stay_exact_past_the_precision_of_float32():
    image = np.zeros((4098, 4097), np.uint8)
    image[0, 0] = 255

    expected = 255 * math.sqrt(image.size - 1) / image.size
    assert measure([image], image, "sd")["sd"] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize(
    ("hot_pixels", "visible_level", "expected"), [(20, 150, 0.75), (19, 150, None), (20, 151, None)]
)
def test_hot_targets_need_twenty_pixels_fifty_levels_above_the_visible(
    hot_pixels, visible_level, expected
):
    infrared = np.zeros((30, 30), np.uint8)
    infrared[0, :hot_pixels] = 200
    visible, fused = np.full_like(infrared, visible_level), np.full_like(infrared, 150)

    assert measure([infrared, visible], fused, "hot_target") == {"hot_target": expected}


@pytest.mark.parametrize("hot_pixels", [40, 41])
def test_only_the_hottest_hundredth_counts_as_a_target(hot_pixels):
    infrared = np.full((1, 4001), 100, np.uint8)
    infrared[0, :hot_pixels] = 200
    planes = infrared, np.zeros_like(infrared), np.full_like(infrared, 100)

    score = measure(planes[:2], planes[2], "hot_target")["hot_target"]

    assert score == pytest.approx(hot_target(*(plane.astype(float) for plane in planes)))


def test_sums_and_means_extend_to_three_sources_and_other_metrics_are_none(make_scene):
    sources, fused = make_scene(sources=3)
    singly = [measure([source], fused, "all") for source in sources]
    edge_weights = [sobel(source.astype(float))[0].sum() for source in sources]

    assert measure(sources, fused, "all") == pytest.approx(
        {name: singly[0][name] for name in ("en", "sd", "sf", "mg", "sf_uint8")}
        | {
            "psnr": np.mean([scores["psnr"] for scores in singly]),
            "mi": sum(scores["mi"] for scores in singly),
            "q_g": np.average([scores["q_g"] for scores in singly], weights=edge_weights),
        }
        | dict.fromkeys(("viff", "scd", "hot_target"))
    )
