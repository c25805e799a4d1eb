import io

import pandas as pd
import pytest

from kedro_privacy.tables.misreads import layout_problem, number_problem

CLEAN = "name,age,score\nAda,36,1.5\nBo,41,2.5\n"


def read(text):
    return pd.read_csv(io.StringIO(text))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace(",", ";"), 'sep: ";"'),
        (CLEAN.replace(",", ";").replace(".", ","), 'sep: ";"'),
        (CLEAN.replace(",", "\t"), r'sep: "\t"'),
        (CLEAN.replace(",", "|"), 'sep: "|"'),
        ("Ada's export\n" + CLEAN, "title row"),
        ("Ada's export,,\n" + CLEAN, "title row"),
        ("Ada's export\n" + CLEAN.replace(",", ";"), "title row"),
        ("sep=,\n" + CLEAN, "`sep=` line"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "`sep=` line"),
    ],
)
def test_a_misread_file_gets_its_cause_and_is_not_quoted(text, cause):
    problem = layout_problem(read(text))
    assert cause in problem
    assert "Ada" not in problem


@pytest.mark.parametrize("text", [CLEAN, "label\nyes\nno\n", ",a\n0,1\n1,2\n", "price, net\n1,2\n"])
def test_a_clean_file_raises_no_alarm(text):
    assert layout_problem(read(text)) is None


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["1", " N/A"], "N/A"),
        (["1 ", "2"], "stray spaces"),
        (["1,5", "2,25"], "commas"),
        ([*"123456789", "#DIV/0!"], "a few cells"),
    ],
)
def test_numbers_read_as_text_are_named(cells, cause):
    assert cause in number_problem(pd.Series(cells))


@pytest.mark.parametrize("cells", [["01234", "98765"], ["red", "N/A"], [1.0, None]])
def test_codes_words_and_numbers_are_left_alone(cells):
    assert number_problem(pd.Series(cells)) is None
