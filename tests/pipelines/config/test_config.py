import pytest

from fusion import SettingsError
from pipelines.config.jobs import FuseConfig

CLEAN = """\
input = "pairs"
output = "s3://out/night"
method = "sr"
max-failures = 3

[set]
step = 1
dictionary = "models/mine.safetensors"

[source]
infrared = "ir/{scene}.png"
visible = "vi/{scene}.png"

[storage.output]
profile = "writer"

[variants.coarse]
method = "sr"
step = 4
"""


@pytest.fixture
def load(tmp_path):
    def load(text=CLEAN, encoding="utf-8", **flags):
        (tmp_path / "job.toml").write_bytes(text.encode(encoding))
        return FuseConfig.load(str(tmp_path / "job.toml"), flags)

    return load


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load()
    assert (config.input, config.output) == (f"{tmp_path}/pairs", "s3://out/night")
    assert config.set == {"step": 1, "dictionary": f"{tmp_path}/models/mine.safetensors"}
    assert config.source == ("infrared=ir/{scene}.png", "visible=vi/{scene}.png")
    assert config.output_store.options["profile"] == "writer"


def test_a_file_from_windows_means_the_same(load):
    assert load(CLEAN.replace("\n", "\r\n"), "utf-8-sig") == load()


def test_flags_win(load):
    config = load(max_failures=0, set={"step": "3"}, manifest="scenes.csv")
    assert (config.max_failures, config.set["step"], config.source) == (0, "3", ())
    assert "dictionary" in config.set
    assert config.variants["coarse"].settings == {}


def test_a_method_flag_chooses_among_the_variants(load):
    assert list(load(method=["coarse"]).variants) == ["coarse"]
    assert load(method=["average"]).variants == {}


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("metod = 'sr'", "utf-8", "did you mean 'method'"),
        ("limit = 0", "utf-8", "limit is wrong"),
        ("set = 3", "utf-8", "set is wrong"),
        ("variants.a.step = 3", "utf-8", "variants.a.method is not given"),
        ("input = pairs", "utf-8", "line 1"),
        (CLEAN, "utf-16", "save it as UTF-8"),
    ],
)
def test_a_wrong_file_is_named_with_the_cause(load, text, encoding, cause):
    with pytest.raises(SettingsError, match=rf"job\.toml: .*{cause}"):
        load(text, encoding)


def test_a_method_flag_passes_over_the_files_settings_for_other_methods(tmp_path):
    file = tmp_path / "night.toml"
    file.write_text('input = "in"\noutput = "out"\nmethod = "sr"\nset.max_atoms = 8')
    assert FuseConfig.load(str(file), {"method": ["maximum"]}).set == {}
    assert FuseConfig.load(str(file), {"method": ["maximum", "sr"]}).set == {"max_atoms": 8}


@pytest.mark.parametrize(
    "text",
    [
        "max-failures = 1\nmax_failures = 2",
        'method = "sr"\nmethods = "average"',
        '[cameras.gate]\nregister = "none"\nregistration = "auto"',
    ],
)
def test_an_option_in_two_spellings_is_refused(tmp_path, text):
    (file := tmp_path / "nightfuse.toml").write_text(text)
    with pytest.raises(SettingsError, match="are one option"):
        FuseConfig.load(str(file), {"input": "in", "output": "out"})
