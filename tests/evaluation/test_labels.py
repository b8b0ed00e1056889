import re
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperspec.evaluation.labels import metric_label, number, rpd_class, trait_words
from hyperspec.report.file_names import file_parts


@pytest.mark.parametrize(
    ("value", "text"),
    [(2.472, "2.47"), (0.05, "0.0500"), (1234.4, "1234"), (9.999, "10.0"), (-3e-9, "−3.00e−09"), (0, "0")],
)
def test_numbers_keep_three_significant_digits(value, text):
    assert number(value) == text


def test_only_metrics_in_the_targets_unit_carry_it():
    assert [metric_label(m, "%", "Test") for m in ("rmse", "r2", "kappa")] == [
        "Test RMSE (%)",
        "Test R²",
        "Test kappa",
    ]


def test_an_rpd_is_classed_as_it_is_printed():
    assert [rpd_class(rpd) for rpd in (1.398, 2.003)] == ["rough", "rough"]


def test_rpd_classes_part_at_1_4_and_2():
    assert [rpd_class(rpd) for rpd in (1.39, 1.4, 2, 2.01)] == ["not usable", "rough", "rough", "good"]


@given(st.lists(st.text() | st.sampled_from(["../x", "X", "x", "x_2", "<b>", "NUL", "氮", "磷", "x" * 300])))
def test_file_name_parts_are_plain_short_and_distinct(texts):
    parts = file_parts(texts)
    assert len(set(parts.values())) == len(set(texts))
    assert len({unicodedata.normalize("NFD", part).casefold() for part in parts.values()}) == len(parts)
    for part in parts.values():
        assert re.fullmatch(r"([a-z0-9_]|[^\x00-\x9f]){1,45}", part)
        assert part.isprintable()
        assert part != "nul"


def test_file_names_keep_the_letters_of_any_script():
    assert list(file_parts(["叶绿素 a", "Größe/é", "азот"]).values()) == ["叶绿素_a", "grosse_e", "азот"]


@pytest.mark.parametrize(
    ("column", "unit", "words"),
    [
        ("lma", "g/m²", "leaf mass per area"),
        ("LMA (g/m²)", "g/m²", "leaf mass per area"),
        ("leaf_n", "", "leaf N"),
        ("soil_ph", "", "soil pH"),
        ("Cab/Car", "", "Cab/Car"),
        ("叶绿素", "", "叶绿素"),
    ],
)
def test_a_columns_title_becomes_words(column, unit, words):
    assert trait_words(column, unit) == words
