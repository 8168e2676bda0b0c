"""Agreement with other people's implementations, on real images."""

import csv

import numpy as np
import pytest
from PIL import Image

from fusion.quality.metrics import GREY_METRICS, measure

DIDFUSE_METRICS = ("en", "sf_uint8", "mg", "psnr", "sd", "viff", "q_g", "scd")
DIDFUSE_MEANS = {
    "tno-test": ("7.1002", "6.0909", "4.3534", "13.9378", "48.0630", "0.631", "0.406", "1.827"),
    "roadscene-test": (
        "7.3441", "6.7870", "5.5741", "14.8194", "50.9814", "0.538", "0.471", "1.772",
    ),
}  # fmt: skip


def load(path):
    return np.asarray(Image.open(path))


def score_didfuse(shared, dataset, names):
    for infrared in (shared / "data" / dataset).glob("IR*"):
        visible = infrared.with_name(infrared.name.replace("IR", "VIS"))
        fused = shared / "data/didfuse-results" / dataset / f"F{infrared.stem[2:]}.png"
        yield measure([load(infrared), load(visible)], load(fused), names)


@pytest.mark.parametrize(
    "name",
    sorted(set(GREY_METRICS) - {"hot_target", "glare_detail", "warm_lost", "validation_score"}),
)
def test_metric_matches_its_public_implementation(shared, name):
    folder = shared / "metrics"
    table = csv.DictReader((folder / "values.csv").read_text().splitlines())
    rows = [row for row in table if row["metric"] == name]
    # Where two edges are equally strong, the public q_g takes their strength for their ratio.
    tolerance = {"q_g": 5e-4, "n_abf": 1e-4}.get(name, 1e-5)

    assert rows
    for row in rows:
        a, b, fused = (load(folder / row[column]) for column in ("a", "b", "fused"))
        score = measure([a, b], fused, name)[name]
        assert score == pytest.approx(float(row["value"]), rel=tolerance), row["fused"]


@pytest.mark.parametrize("dataset", DIDFUSE_MEANS)
def test_didfuse_results_give_the_known_means_to_the_last_digit(shared, dataset):
    scores = list(score_didfuse(shared, dataset, DIDFUSE_METRICS))

    for name, printed in zip(DIDFUSE_METRICS, DIDFUSE_MEANS[dataset], strict=True):
        decimals = len(printed.partition(".")[2])
        assert f"{np.mean([score[name] for score in scores]):.{decimals}f}" == printed, name


def test_didfuse_keeps_four_fifths_of_hot_targets_on_tno(shared):
    kept = [score["hot_target"] for score in score_didfuse(shared, "tno-test", "hot_target")]

    assert round(np.mean([share for share in kept if share is not None]), 2) == 0.81
