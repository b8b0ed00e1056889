import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperspec import InputError
from hyperspec.settings.document import parse_yaml, to_yaml


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1e-3", 0.001),
        ("no", "no"),
        ("on", "on"),
        ("010", "010"),
        ("2021-06-01", "2021-06-01"),
        ("12:30", "12:30"),
        ("TRUE", True),
        ("~", None),
        ("'5'", "5"),
        ("-4", -4),
        (".5", 0.5),
        ("1_000", "1_000"),
    ],
)
def test_values_mean_what_a_scientist_typed(typed, meant):
    value = parse_yaml(f"key: {typed}", "study.yaml").value["key"]
    assert (value, type(value)) == (meant, type(meant))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_windows_editors_save_the_same_study(encoding):
    assert parse_yaml("unit: µg/cm²\r\nseed: 1\r\n".encode(encoding), "s").value == {
        "unit": "µg/cm²",
        "seed": 1,
    }


def test_anchors_and_merges_give_independent_copies():
    value = parse_yaml("a: &x {window: 5, order: 2}\nb: {<<: *x, order: 3}\nc: *x", "s").value
    assert value["b"] == {"window": 5, "order": 3}
    assert value["c"] == value["a"]
    assert value["c"] is not value["a"]


def test_of_several_merged_mappings_the_first_wins():
    value = parse_yaml("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {<<: [*a, *b], x: 3}", "s").value
    assert value["c"] == {"x": 3, "y": 1, "z": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nname: a\nseed: 2", "line 3: 'seed' is given twice, here and on line 1"),
        ("grid:\n\tmodel: pls", "line 2.*not tabs"),
        ("grid: [pls\nseed: 1", "begins on line 1"),
        ("a: !!python/object/apply:os.system [ls]", "takes no tags"),
        ("unit: %", "single quotes"),
        ("a: &a [*a]", "no anchor"),
        ("a: 1\n---\nb: 2", "one study"),
        ("unit: µg".encode("cp1252"), "Save it with the encoding UTF-8"),
    ],
)
def test_bad_text_is_refused_with_its_cause(text, message):
    with pytest.raises(InputError, match=message):
        parse_yaml(text, "study.yaml")


TEXTS = st.text(st.characters(categories=["L", "N", "P", "S", "Zs"]), max_size=8) | st.sampled_from(
    ["1e3", "007", "no", "null", "True", "", "1.5"]
)
SCALARS = st.none() | st.booleans() | st.integers(-(10**18), 10**18) | st.floats(-1e30, 1e30) | TEXTS


@given(
    st.dictionaries(
        TEXTS, st.recursive(SCALARS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner))
    )
)
def test_written_yaml_reads_back_the_same(value):
    assert parse_yaml(to_yaml(value), "config.yaml").value == value
