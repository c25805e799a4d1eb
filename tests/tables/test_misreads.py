import io

import numpy as np
import pandas as pd
import pytest

from kedro_privacy import DataContract, LDPPerturber, Numeric, PrivacyError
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


PEOPLE = "Ann Lee,ann@x.org,HIV+,34\nBob Ray,bob@x.org,none,51\n"


@pytest.mark.parametrize(
    "text",
    [
        PEOPLE,
        "Ann Lee,ann@x.org\nBob Ray,bob@x.org\n",
        "Ann Lee,1984-03-02\nBob Ray,1990-11-23\n",
        "Ann Lee,2 Mar 1984\nBob Ray,23 Nov 1990\n",
        "Ann Lee,+44 113 496 0001\nBob Ray,+44 20 7946 0002\n",
        "Ann Lee,34,52000\nBob Ray,51,48000\n",
        "Ann Lee,1984\nBob Ray,1990\n",
        "Ann Lee,,34\nBob Ray,Oslo,51\n",
        "Ann Lee,Leeds\nBob Ray,Oslo\nCy Fox,Leeds\n",
        "Ann Lee,True\nBob Ray,False\n",
        "Ann,red,red\nBob,blue,red\nCy,green,blue\n",
        "1,1,0,1\n0,1,1,0\n1,0,0,1\n",
        "9,7654321,3\n1,2,3\n",
        "yes\nno\nyes\n",
        "cat\ndog\ncat\nbird\n",
    ],
)
def test_a_first_row_of_data_is_not_taken_for_a_header(text):
    problem = layout_problem(read(text))
    assert "no header" in problem
    assert "Ann" not in problem
    names = ",".join(f"x{place}" for place in range(text.splitlines()[0].count(",") + 1))
    assert layout_problem(read(f"{names}\n{text}")) is None


@pytest.mark.parametrize("rows", [1, 3, 200])
@pytest.mark.parametrize(
    "names",
    [
        ["sex_F", "sex_M", "age_18-24", "age_25+"],
        ["2019", "2020", "2021"],
        ["2021", "2020"],
        ["2019"],
        ["0"],
        ["0", "1"],
        ["0", "1", "2"],
        ["0", "0.1", "0.2", "0.3"],
        ["400.5", "410", "432", "450.25", "501"],
        ["2024-01-31", "2024-02-29"],
        ["ann@x.org", "bob@x.org"],
        ["True", "False"],
        ["score", "score.1"],
        ["user", "3", "7", "12"],
    ],
)
def test_real_names_over_numbers_raise_no_alarm(names, rows):
    cells = np.random.default_rng(0).integers(0, 15, (rows, len(names)))
    table = pd.DataFrame(cells, columns=names)
    assert layout_problem(table) is None
    assert layout_problem(table.assign(country="France")) is None


@pytest.mark.parametrize(
    "text",
    [
        "Full Name,Home City\nAnn Lee,New York\nBob Ray,San Jose\n",
        "Q1,Q2,Q10\nA1,B2,A11\nB1,A2,A12\n",
        "Apple,Pear\nApple,\n,Pear\nApple,Pear\n",
        "text,spam\nBuy now,spam\nSee you at six,ham\n",
        "no,yes\nTrue,False\nFalse,True\n",
        "spam\nspam\nham\nham\n",
        "staff,2024-01-01,2024-01-02\nAnn,present,away\nBob,away,away\n",
        "name,age\nAnn,34\nname,age\n" + "Bob,51\n" * 20,
        "name,age\n",
    ],
)
def test_real_names_over_text_raise_no_alarm(text):
    assert layout_problem(read(text)) is None


@pytest.mark.parametrize(
    "call",
    [
        DataContract(rules={"absent": ["name", "email"]}).validate,
        DataContract(rules={"columns": {"age": {}}, "other_columns": False}).validate,
        LDPPerturber({"age": Numeric(0, 99)}, epsilon=1).fit_transform,
    ],
)
def test_a_headerless_table_is_refused_without_its_first_row(call):
    with pytest.raises(PrivacyError, match="no header") as raised:
        call(read(PEOPLE))
    assert "ann@x.org" not in str(raised.value)
