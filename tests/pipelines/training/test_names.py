"""A run resumes only if it finds its folder again. The pinned names are those of release 0.1.0."""

from dataclasses import replace
from types import SimpleNamespace

import pytest

from fusion.methods.learned.aaf.settings import AafSettings
from fusion.methods.learned.aaf.trainable import AafTrainable
from fusion.methods.learned.aaf.weights import FILES
from fusion.methods.learned.course import Course
from fusion.methods.learned.search_space import ranges_of
from pipelines.archive.describing import describe_scene
from pipelines.output.migration.recipes import former_reading
from pipelines.storage import Stored
from pipelines.training.config import TrainConfig
from pipelines.training.names import run_name

SMALL = {"width": 4, "steps": 6, "crop": 16, "batch": 2}
OPTIONS = TrainConfig(input="in", output="out").source_options
FIRST = {"ir/a.png": Stored("1-2", 5), "vis/a.png": Stored("etag", 6)}
SCENES = [
    describe_scene("a/é'", [*FIRST], (), OPTIONS, FIRST.get, camera="a"),
    describe_scene("b", "irg", (1, 2), OPTIONS, dict.fromkeys("irg", Stored("x", 1)).get),
]
QUICK = AafTrainable.settings_of("quick", SMALL)
READ_CLOSELY = {"range": {"infrared": (1, 2)}, "register": "1,2", "bands": "3,2,1", "nodata": 0}


def reading(**options):
    return former_reading(TrainConfig(input="in", output="out", **options))


def name_of(method="aaf", settings=QUICK, scenes=SCENES, start=None, **facts):
    network = SimpleNamespace(files=FILES._replace(method=method))
    course = Course(network, None, {}, start, None)
    return run_name(course, settings, 2, scenes, reading() | facts)


@pytest.mark.parametrize(
    ("recipe", "changes", "options", "searched", "name"),
    [
        ("quick", {}, {}, (), "cb2dcd8b203c"),
        ("paper", {"lambda": "2"}, READ_CLOSELY, (), "07dfa8100861"),
        ("paper-cpu", {}, {"register": "shift"}, ("alpha1", "tone"), "1fa70429031f"),
    ],
)
def test_runs_keep_the_names_that_they_were_given(recipe, changes, options, searched, name):
    settings = AafTrainable.settings_of(recipe, SMALL | changes)
    fixed = AafTrainable.searched.keys() - searched
    ranges = ranges_of(AafTrainable, (), fixed) if searched else {}
    course = Course(AafTrainable, recipe, {}, None, None, ranges)
    assert run_name(course, settings, 2, SCENES, reading(**options)) == name


def test_a_start_counts_by_its_content_and_not_by_its_place():
    def name(place, content):
        return name_of(
            settings=QUICK.model_copy(update={"start": place}), start=FILES.read(content)
        )

    assert name("here", "tuned") == name("there", "tuned") != name("here", "paper")


def test_what_a_release_adds_counts_only_where_it_is_used():
    class Later(AafSettings):
        dropout: float = 0

    scenes = [replace(scene, lacks_frames=True) for scene in SCENES]
    given = QUICK.model_dump(by_alias=True, exclude_unset=True)
    assert name_of(settings=Later(**given), scenes=scenes, fog={}) == name_of()
    others = name_of(settings=Later(**given, dropout=0.5)), name_of(fog={"a": 1}), name_of("drf")
    assert len({name_of(), *others}) == 4
