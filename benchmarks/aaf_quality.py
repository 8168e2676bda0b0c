"""AAF models on the test sets: `python -m benchmarks.aaf_quality [MODEL...]`.

A MODEL is a value of the setting `weights`, or another method's name. By default: both bundled
models and the two baselines.
"""

import sys
from statistics import fmean

from benchmarks.common import Targets, read_scenes
from benchmarks.printed import PRINTED
from fusion.catalogue import create_method, method_names
from fusion.engine.running import fuse_scene
from fusion.quality.scoring import score_scene
from fusion.tasks import INFRARED_VISIBLE

METRICS = ("en", "sd", "sf_uint8", "mg", "psnr", "viff", "scd", "q_g", "hot_target")
SETS = {
    "tno-test": ("tno-test", "*"),
    "roadscene-test": ("roadscene-test", "*"),
    "msrs by night": ("msrs", "*N"),
    "msrs by day": ("msrs", "*D"),
    "m3fd by night": ("m3fd", "00511"),
    "m3fd by day": ("m3fd", "00[38]*"),
}

MEASURED_FOR_DIDFUSE = {
    "tno-test": {"en": 7.1002, "sd": 48.0630, "viff": 0.631, "scd": 1.827},
    "roadscene-test": {"en": 7.3441, "sd": 50.9814, "viff": 0.538, "scd": 1.772},
}


def mean_scores(model: str, data_set: str) -> dict[str, float]:
    name, settings = (model, {}) if model in method_names() else ("aaf", {"weights": model})
    method = create_method(name, INFRARED_VISIBLE, settings)
    folder, only = SETS[data_set]
    scenes = read_scenes(folder, only=only)
    rows = [score_scene(scene, fuse_scene(scene, method), METRICS) for scene in scenes]
    return {
        metric: fmean(value for row in rows if (value := row[metric]) is not None)
        for metric in METRICS
    }


def floors(model: str, data_set: str) -> dict[str, float]:
    if model == "paper" and data_set in PRINTED:
        printed = PRINTED[data_set]["aaf"]
        shares = {name: 0.95 * printed[name] for name in ("en", "sf_uint8", "mg", "sd")}
        return shares | {"psnr": printed["psnr"] - 0.5}
    if model == "tuned":
        return MEASURED_FOR_DIDFUSE.get(data_set, {}) | {"q_g": 0.52, "hot_target": 0.9}
    return {}


def main(models: list[str]) -> None:
    scores = {}
    print(" | ".join(["set", "model", *METRICS]))
    for data_set in SETS:
        for model in models:
            row = scores[model, data_set] = mean_scores(model, data_set)
            print(" | ".join([data_set, model, *(f"{row[name]:.3f}" for name in METRICS)]))

    targets = Targets()
    for (model, data_set), row in scores.items():
        for metric, floor in floors(model, data_set).items():
            targets.at_least(f"{model} on {data_set}: {metric}", row[metric], floor)
    targets.exit()


if __name__ == "__main__":
    main(sys.argv[1:] or ["tuned", "paper", "average", "maximum"])
