"""What a user may ask a search to try."""

import pytest
from optuna.distributions import CategoricalDistribution, FloatDistribution, IntDistribution

from fusion.errors import SettingsError
from fusion.methods.learned.course import Course

ALPHAS = [f"alpha{n}" for n in range(1, 9)]


def space_of(*words, method="aaf", recipe=None, **settings):
    course = Course.of(method, recipe, settings, search=words)
    return course.space(course.settings())


def test_any_setting_takes_a_range_a_log_range_or_choices():
    words = "tone=1:4", "learning-rate=log:1e-4:1e-2", "width=4:32", "schedule=thirds,one-cycle"
    assert space_of(*words, "batch=2", "batch=4").ranges == {
        "tone": FloatDistribution(1, 4),
        "learning_rate": FloatDistribution(1e-4, 1e-2, log=True),
        "width": IntDistribution(4, 32),
        "schedule": CategoricalDistribution(["thirds", "one-cycle"]),
        "batch": CategoricalDistribution([2, 4]),
    }


def test_a_named_space_leaves_out_what_is_set_and_takes_other_ranges():
    ranges = space_of("alpha-lambda", "lambda=1:2", alpha1=0).ranges
    assert list(ranges) == [*ALPHAS[1:], "lambda"]
    assert (ranges["alpha8"].high, ranges["lambda"].high) == (40, 2)


def test_with_the_alphas_at_0_lambda_is_not_searched_and_the_papers_weights_are_not_tried():
    space = space_of(**dict.fromkeys(ALPHAS, 0))
    assert (list(space.ranges), space.idle) == (["tone", "detail", "edges", "heat"], ("lambda",))
    assert list(space.yardsticks) == ["recipe"]
    assert list(space_of().yardsticks) == ["paper", "recipe"]


def test_a_network_without_batch_statistics_has_nothing_to_settle():
    assert space_of("settle=0:1", "pixels=0:1", method="densefuse").idle == ("settle",)
    assert space_of("settle=0:1").idle == ()


@pytest.mark.parametrize(
    ("word", "settings", "message"),
    [
        ("alpha-lamda", {}, "did you mean 'alpha-lambda'"),
        ("tones=0:1", {}, "did you mean 'tone'"),
        ("tone=3:1", {}, "expected LOW:HIGH"),
        ("tone=3", {}, "expected LOW:HIGH"),
        ("tone=log:0:1", {}, "above 0"),
        ("tone=0:inf", {}, "finite"),
        ("schedule=a:b", {}, "choices such as"),
        ("width=4,6", {}, "multiple of 4"),
        ("seed=0:9", {}, "could not be compared"),
        ("tone=0:1", {"tone": 2}, "it is set"),
        ("width=4,8", {"start": "tuned"}, "follows from the start"),
        ("lambda=0:9", {}, "lambda cannot matter"),
        ("tone=0:1", {"objective": "qg"}, "did you mean 'q_g'"),
        ("tone=0:1", {"seeds": 1}, "2 or more"),
    ],
)
def test_what_cannot_be_searched_is_refused(word, settings, message):
    with pytest.raises(SettingsError, match=message):
        space_of(word, **settings)
