"""The bundled models, their files, and the score that judges a model."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_equal

import fusion
from fusion.catalogue import create_method
from fusion.engine.running import Engine, joined
from fusion.engine.tiles import whole
from fusion.errors import InputError, SettingsError
from fusion.methods import models
from fusion.methods.learned.aaf.weights import FILES, load_weights
from fusion.methods.learned.files import encode_checked
from fusion.methods.learned.validation import judge, warnings_about
from fusion.quality.metrics import measure
from fusion.scene.preparation import prepare_scene
from fusion.tasks import INFRARED_VISIBLE
from support.commands import execute
from support.images import photograph


@pytest.fixture(scope="module")
def street():
    """A dim photograph, and an unrelated soft infrared image with a warm figure in it."""
    visible, other = (
        cv2.cvtColor(photograph(n), cv2.COLOR_RGB2GRAY)[100:340, :320] for n in (0, 1)
    )
    infrared = cv2.GaussianBlur(other // 2 + 30, (0, 0), 1.5)
    infrared[120:180, 150:170] = 235
    return [infrared, visible // 2]


@pytest.fixture(scope="module")
def clean(street):
    return fusion.fuse(street, method="aaf")


@pytest.mark.parametrize("sigma", [2, 8, 25])
def test_the_score_prefers_a_clean_result_to_the_same_plus_noise(street, clean, sigma):
    noise = np.random.default_rng(0).normal(0, sigma, clean.shape)
    noisy, quiet = (
        judge(street, np.rint(clean + noise).clip(0, 255).astype(np.uint8)),
        judge(street, clean),
    )
    assert noisy["mg"] > quiet["mg"]
    assert noisy["score"] < quiet["score"]


@pytest.mark.parametrize("source", [0, 1])
def test_the_score_is_not_won_by_copying_a_source(street, clean, source):
    assert judge(street, street[source])["score"] < 0.7 * judge(street, clean)["score"]


def test_validation_says_when_the_warm_person_is_lost(street, clean):
    faded = clean.copy()
    faded[120:180, 150:170] = np.median(clean[110:190, 140:180][:, :10])
    good, bad = judge(street, clean), judge(street, faded)
    assert bad["score"] < 0.7 * good["score"]
    assert warnings_about(good, ["heat"]) == []
    assert "of the held-out warm bodies" in warnings_about(bad, ["heat"])[0]
    assert measure(street, faded, "validation_score") == {"validation_score": bad["score"]}
    assert measure(street, clean, "validation_score") == {"validation_score": good["score"]}


@pytest.mark.parametrize("weights", ["tuned", "paper"])
def test_bundled_models_beat_the_average(street, weights):
    fused = fusion.fuse(street, method="aaf", weights=weights)
    average = fusion.fuse(street, method="average")
    assert judge(street, fused)["score"] > judge(street, average)["score"]


@pytest.mark.parametrize(
    ("folder", "infrared", "visible"), [("msrs", "ir", "vi"), ("m3fd", "IR", "VIS")]
)
def test_tuned_keeps_edges_and_warm_targets_on_other_cameras(shared, folder, infrared, visible):
    root, scores = shared / "data" / folder, []
    for path in sorted((root / infrared).iterdir()):
        files = (root / side / path.name for side in (infrared, visible))
        pair = [cv2.imread(str(file), cv2.IMREAD_REDUCED_GRAYSCALE_2) for file in files]
        scores.append(judge(pair, fusion.fuse(pair, method="aaf"), ["q_g", "hot_target"]))
    assert np.mean([score["q_g"] for score in scores]) >= 0.52
    assert np.nanmean([score.get("hot_target", np.nan) for score in scores]) >= 0.9


def with_survey_of(surveyed, sources):
    method = create_method("aaf", INFRARED_VISIBLE, {})
    stored = Engine.surveying(prepare_scene(INFRARED_VISIBLE, surveyed), method).context
    engine = Engine.sharing(prepare_scene(INFRARED_VISIBLE, sources), method, stored)
    assert_equal(method.adapt(engine.context, engine.scene), engine.context)
    return joined(engine, engine.fuse(whole(engine.shape)))[..., 0].astype(int)


def test_a_passer_by_leaves_a_cameras_background_alone(street, clean):
    infrared = street[0].copy()
    infrared[:80, :40] = 255
    assert np.abs(with_survey_of(street, [infrared, street[1]]) - clean)[100:].max() <= 1


def test_a_cameras_survey_gives_way_smoothly_as_night_falls(street):
    day = [street[0][::2, ::2], street[1][::2, ::2] * 2]
    dusk = [[day[0], (day[1] * light).astype(np.uint8)] for light in np.linspace(1, 0.1, 19)]
    frames = [with_survey_of(day, sources) for sources in dusk]
    assert np.abs(np.diff(np.mean(frames, (1, 2)))).max() < 12
    assert np.abs(frames[-1] - fusion.fuse(dusk[-1], method="aaf")).max() <= 1


def flipped(data):
    return data[:-5000] + bytes([data[-5000] ^ 1]) + data[-4999:]


def rewritten(change):
    return lambda _: encode_checked(FILES.kind, change(load_weights("tuned").arrays), "")


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: data[: len(data) // 2], "not a readable safetensors file"),
        (lambda data: b"", "not a readable safetensors file"),
        (flipped, "checksum does not match"),
        (lambda _: models.read_bundled("ksvd-512"), "holds a dictionary"),
        (rewritten(lambda arrays: arrays | {"output.bias": np.float32([np.nan])}), "not finite"),
        (rewritten(lambda arrays: arrays | {"output.bias": np.float32([0, 0])}), "does not fit"),
    ],
)
def test_a_damaged_model_is_refused_by_name_and_cause(tmp_path, damage, cause):
    path = tmp_path / "model.safetensors"
    path.write_bytes(damage(models.read_bundled("aaf-tuned")))
    with pytest.raises(SettingsError, match=f"^{path}: .*{cause}"):
        load_weights(str(path))


def test_a_stack_of_three_is_refused(street):
    with pytest.raises(InputError, match="two sources"):
        fusion.fuse([*street, street[0]], "multi-focus", "aaf")


def test_the_command_line_and_cpu_fusion_import_neither_torch_nor_ray():
    program = (
        "import sys, numpy, fusion, jobs.app;"
        "fusion.fuse(numpy.zeros((2, 9, 9), 'u1'), method='aaf');"
        "print({'torch', 'ray'} & set(sys.modules))"
    )
    result = execute("python", "-c", program, CUDA_VISIBLE_DEVICES="")
    assert result.stdout.strip() == "set()", result.stderr
