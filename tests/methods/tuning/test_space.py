from hypothesis import given
from hypothesis import strategies as st

from hyperspec.methods import CatBoost
from hyperspec.methods.tuning.space import Space


def space(**entries):
    return Space.parse(entries, CatBoost, "catboost")


def test_the_chlorophyll_papers_space_has_its_6370_points_as_typed():
    paper = space(
        iterations={"from": 100, "to": 1000, "step": 100},
        learning_rate={"from": 0.01, "to": 0.1, "step": 0.001},
        depth={"from": 6, "to": 12, "step": 1},
    )
    assert paper.size == 6370
    assert paper.axes[1].levels(0) == [thousandths / 1000 for thousandths in range(10, 101)]


def test_a_range_in_logarithms_is_even_in_decades():
    assert space(l2_leaf_reg={"from": 0.01, "to": 100, "log": True}).axes[0].levels(5) == [
        0.01,
        0.1,
        1,
        10,
        100,
    ]


def test_the_parameters_own_type_says_whether_a_range_is_of_whole_numbers():
    ends = {"from": 1, "to": 4}
    assert space(depth=ends, l2_leaf_reg=ends).at([0.5, 0.5]) == (3, 2.5)


@given(
    st.floats(0, 1),
    st.integers(1, 500),
    st.integers(0, 500),
    st.sampled_from([{}, {"log": True}, {"step": 7}]),
)
def test_every_position_gives_a_whole_number_within_the_range(position, low, extent, form):
    [value] = space(iterations={"from": low, "to": low + extent, **form}).at([position])
    assert type(value) is int
    assert low <= value <= low + extent
