"""Several models in one run: `--set weights=A --set weights=B` fuses with each."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from fusion.catalogue import default_method, setting_names
from fusion.errors import SettingsError
from pipelines.config.jobs import FuseConfig, Variant


def with_a_variant_for_each_model(config: FuseConfig) -> FuseConfig:
    """Each is labelled by its method and its file: `aaf-mine` for mine/model.safetensors."""
    settings = dict(config.set)
    if not isinstance(models := settings.pop("weights", None), list):
        return config
    if config.variants:
        raise SettingsError("weights is given twice, beside [variants]: give each model a variant")
    networks = [name for name in config.method if "weights" in setting_names(name)]
    variants = {}
    for model, name in zip(models, _short_names(models), strict=True):
        own = default_method(config.source_options.task, {"weights": model}, config.read_file)
        is_ambiguous = "." not in model and len(networks) == 1  # Several have a model `tuned`.
        method = networks[0] if is_ambiguous else own
        variants[f"{method}-{name}"] = Variant(method=method, set={"weights": model})
    used = {variant.method for variant in variants.values()}
    others = tuple(name for name in config.method if name not in used)
    return config.model_copy(update={"method": others, "variants": variants, "set": settings})


def _short_names(models: Sequence[str]) -> list[str]:
    """The fewest last parts of their paths that tell them apart, and never a URL's login."""
    paths = [
        PurePosixPath(model.partition("://")[2].partition("/")[2] or model).with_suffix("")
        for model in models
    ]
    parts = [(path.parent if path.name == "model" else path).parts or ("model",) for path in paths]
    for count in range(1, max(map(len, parts)) + 1):
        names = ["-".join(re.findall(r"\w+", " ".join(each[-count:]))) for each in parts]
        if len(set(names)) == len(names):
            return names
    raise SettingsError(f"{' and '.join(models)} have the same name: give each model a variant")
