import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fusion
from fusion.methods.sparse.dictionary import load_dictionary
from pipelines.storage import Store
from support.commands import assert_refused, execute, nightfuse
from support.images import encoded, read_image, texture, write_pairs

SMALL = ["--set", "atom_count=32", "--set", "rounds=3", "--set", "patches=900"]


def learned_in(output):
    return load_dictionary("dictionary.safetensors", Store.at(output).read)


def test_fuse_takes_a_learned_dictionary_by_url(bucket, s3_server, tmp_path):
    write_pairs(f"{bucket}/in")
    options = (
        f'{{ endpoint_url = "{s3_server["AWS_ENDPOINT_URL"]}", '
        f'key = "{s3_server["AWS_ACCESS_KEY_ID"]}", '
        f'secret = "{s3_server["AWS_SECRET_ACCESS_KEY"]}" }}'
    )
    (config := tmp_path / "keys.toml").write_text(f"[storage]\ninput={options}\noutput={options}")
    result = nightfuse("dictionary", f"{bucket}/in", f"{bucket}/atoms", "--config", config, *SMALL)
    assert result.returncode == 0, result.stderr
    assert "32 atoms from 900 patches" in result.stdout
    assert read_image(f"{bucket}/atoms/atoms.png").shape == (4 * 28, 8 * 28)

    advice = result.stdout.partition("nightfuse fuse INPUT OUTPUT")[2].split()
    places = f"{bucket}/in", tmp_path / "out"
    (config := tmp_path / "fuse.toml").write_text(f"[storage]\ninput={options}")
    assert nightfuse("fuse", *places, "--config", config, *advice).returncode == 0
    (local := tmp_path / "d.safetensors").write_bytes(learned_in(f"{bucket}/atoms").to_bytes(""))
    sources = [read_image(f"{bucket}/in/{role}/a.png") for role in ("ir", "vis")]
    expected = fusion.fuse(sources, method="sr", dictionary=str(local))
    assert_array_equal(read_image(tmp_path / "out/fused/sr/a.png"), expected)
    assert_refused(nightfuse("fuse", *places, "--method", "asr", *advice[-2:]), "oriented")


def test_the_script_learns_the_same_dictionary_with_any_number_of_workers(connected, tmp_path):
    write_pairs(tmp_path / "in", names=map(str, range(30)))
    flags = ["--learner", "mod-joint", *SMALL]
    first = nightfuse("dictionary", tmp_path / "in", tmp_path / "a", *flags, "--workers", 1)
    assert "sampling 18 of 30" in first.stdout
    second = execute("python", "jobs/learn_dictionary.py", tmp_path / "in", tmp_path / "b", *flags)
    assert second.returncode == 0, second.stderr
    assert learned_in(tmp_path / "a").kind == "joint"
    assert learned_in(tmp_path / "a").digest == learned_in(tmp_path / "b").digest


def test_a_damaged_scene_is_named_and_the_others_are_learned_from(tmp_path):
    write_pairs(tmp_path / "in").publish("ir/b.png", encoded(texture())[:200])
    result = nightfuse("dictionary", tmp_path / "in", tmp_path / "out", *SMALL)
    assert result.returncode == 1
    assert "ir/b.png" in result.stdout
    assert "from 600 patches" in result.stdout
    assert len(learned_in(tmp_path / "out").atoms) == 32
    assert_refused(nightfuse("dictionary", tmp_path / "in", tmp_path / "b", "--only", "b"), "b.png")


def test_an_archive_without_texture_is_refused(tmp_path):
    for key in ("ir/a.png", "vis/a.png"):
        Store.at(tmp_path / "in").publish(key, encoded(np.full((20, 20), 90, np.uint8)))
    result = nightfuse("dictionary", tmp_path / "in", tmp_path / "out")
    assert_refused(result, tmp_path / "in", "0 patches with texture")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--learner", "kvsd"], "did you mean 'ksvd'"),
        (["--set", "patches=100"], "too few for atom_count=512"),
        (["--task", "pansharpen"], "no method of pansharpen"),
    ],
)
def test_wrong_options_are_refused_before_any_work(tmp_path, flags, message):
    assert_refused(nightfuse("dictionary", tmp_path / "in", tmp_path / "out", *flags), message)
