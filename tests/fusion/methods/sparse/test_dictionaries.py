import numpy as np
import pytest
import safetensors.numpy
from numpy.testing import assert_array_equal

from fusion import SettingsError
from fusion.methods.sparse.dictionary import load_dictionary
from fusion.methods.sparse.omp import omp
from fusion.methods.sparse.patches import sample_patches
from support.images import photograph


def test_the_learned_dictionary_codes_an_unseen_photograph_better_than_the_dct():
    plane = photograph(1)[..., 0].astype(np.float32) / 255
    patches = sample_patches(plane, 3000, np.random.default_rng(0)).details
    learned, fixed = (
        np.linalg.norm(patches - omp(patches, dictionary, max_atoms=4).rebuild(dictionary))
        for dictionary in map(load_dictionary, ("ksvd", "dct"))
    )
    assert load_dictionary("ksvd").atoms.shape == load_dictionary("dct").atoms.shape == (512, 64)
    assert learned < 0.95 * fixed


def test_a_dictionary_survives_its_file():
    dct = load_dictionary("dct")
    assert_array_equal(
        load_dictionary("d.safetensors", lambda _: dct.to_bytes("")).atoms, dct.atoms
    )


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"not a model", "not a readable"),
        (load_dictionary("dct").to_bytes("")[:-9], "not a readable"),
        (safetensors.numpy.save({"atoms": np.eye(49)}), "64 columns"),
        (safetensors.numpy.save({"atoms": 2 * np.eye(64)}), "unit norm"),
        (safetensors.numpy.save({"atoms": np.eye(64), "group_sizes": np.array([60])}), "add up"),
        (safetensors.numpy.save({"atoms": np.eye(64), "sharp_atoms": np.eye(9)}), "sharp atom"),
        (safetensors.numpy.save({"atoms": np.eye(64)}, {"kind": "network"}), "holds a network"),
    ],
    ids=["text", "truncated", "patch size", "norms", "groups", "coupling", "kind"],
)
def test_an_unsuitable_file_is_refused_by_name(data, cause):
    with pytest.raises(SettingsError, match=rf"^mine\.safetensors: .*{cause}"):
        load_dictionary("mine.safetensors", lambda _: data)
