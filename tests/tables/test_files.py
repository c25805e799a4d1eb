import bz2
import gzip
import io

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from kedro_privacy.core.errors import DataError
from kedro_privacy.tables.files import read_table

CLEAN = (
    "name,city,age,income,member,score\n"
    "Ann Lee,Zürich,34,52000,True,0.75\n"
    "Bob Ray,Leeds,51,1234567,False,12.5\n"
    "Cy Fox,Leeds,28,870,True,\n"
    "Di Wu,Oslo,45,31000,False,-1500.25\n"
)
TABLE = pd.DataFrame(
    {
        "name": ["Ann Lee", "Bob Ray", "Cy Fox", "Di Wu"],
        "city": ["Zürich", "Leeds", "Leeds", "Oslo"],
        "age": [34, 51, 28, 45],
        "income": [52000, 1234567, 870, 31000],
        "member": [True, False, True, False],
        "score": [0.75, 12.5, np.nan, -1500.25],
    }
)
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
GERMAN = SEMICOLONS.replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="people.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name)

    return read


SAVED = {
    "clean": CLEAN,
    "semicolons": SEMICOLONS,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "sep line": "\ufeffsep=;\r\n" + SEMICOLONS,
    "BOM and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "title": "Customers, March\n" + GERMAN,
    "padded title": "Customers,,,,,\n,,,,,\n" + CLEAN,
    "details": "Exported by,Ann,on,Monday\n\n" + CLEAN,
    "group names": "Person,,,Account,,\n" + CLEAN,
    "empty rows": CLEAN.replace("Cy", ",,,,,\n  \n\nCy") + ",,,,,\n",
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "separator after rows only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "space before quotes": CLEAN.replace(",Leeds", ', "Leeds"'),
    "lone space": CLEAN.replace("True,\n", "True, \n"),
    "placeholder": CLEAN.replace("True,\n", "True, n.a.\n"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("52000", "52.000").replace("1500", "1.500"),
    "thousands gaps": GERMAN.replace("1234567", "1\xa0234\xa0567"),
    "thousands commas": CLEAN.replace("52000", '"52,000"'),
    "typographic minus": CLEAN.replace("-", "\u2212"),
}


@pytest.mark.parametrize("text", SAVED.values(), ids=SAVED)
def test_a_table_is_the_same_however_it_was_saved(read, text):
    assert_frame_equal(read(text), TABLE, check_exact=True)


@pytest.mark.parametrize(
    "text",
    [
        "a,b\n1.234,x\n2.345,y\n",
        'note,n\n"two\n\nlines, ""quoted""",1\nb;c;d,\n',
        'ticked,score\n"1,2",0.5\n3,1.5\n',
        "phone,host\n555 123 456,192.168.100.200\n555 987 654,192.168.100.201\n",
        "job,size\n?,1\nnone,2\ncook,many\n",
        "a,b\nNA,NA\n1,2\n",
        "a,,c\n1,2,\n4,5,\n",
        "country,2019,2020\nFrance,3,4\nPeru,5,6\n",
        "firm,a,b\nShell,1,0\nTotal,0,1\nBP,0,0\nTotal,1,1\n",
        "big\n123456789012345678901234567890\n1\n",
        "0\n1\n0\n1\n",
        'y\n1.5\n""\n2.5\n3.5\n4.5\n',
        'churn\n""\nyes\nno\nno\n',
        "tags\na;b\nc\nd;e\n",
        "# of visits\n1\n2\n",
    ],
)
def test_a_clean_file_is_what_pandas_reads(read, text):
    assert_frame_equal(read(text), pd.read_csv(io.StringIO(text)), check_exact=True)


def test_respelt_fractions_are_the_same_to_the_last_bit(read):
    table = pd.DataFrame(np.random.default_rng(0).lognormal(0, 9, (500, 2)), columns=["a", "b"])
    expected = pd.read_csv(io.StringIO(table.to_csv(index=False)))
    saved = table.to_csv(index=False, sep=";", decimal=",")
    assert_frame_equal(read(saved), expected, check_exact=True)


@pytest.mark.parametrize("cells", [["yes", "no", "no", "yes"], [0, 1, 1, 0], [1.5, 2.0, 3.5, 9.0]])
@pytest.mark.parametrize("above", ["", "sep=;\n", "Churn report\n\n", "# Source: CRM\n"])
@pytest.mark.parametrize("end", ["\n", " \r\n", "\n\n"])
def test_a_single_column_of_labels_keeps_its_header(read, cells, above, end):
    text = above + end.join(map(str, ["churn", *cells])) + end
    assert_frame_equal(read(text), pd.DataFrame({"churn": cells}))


@pytest.mark.parametrize("label", [None, "Unnamed: 0"])
@pytest.mark.parametrize("columns", [["age"], list(TABLE)])
def test_a_saved_index_becomes_the_index(read, label, columns):
    table = TABLE[columns].set_axis([7, 3, 9, 4])
    assert_frame_equal(read(table.to_csv(index_label=label)), table)


def test_compressed_files_and_parquet_give_the_same_table(read, tmp_path):
    assert_frame_equal(read(gzip.compress(GERMAN.encode()), "a.CSV.gz"), TABLE)
    assert_frame_equal(read(bz2.compress(CLEAN.encode()), "a.txt.bz2"), TABLE)
    TABLE.to_csv(tmp_path / "a.tsv.zip", sep="\t", index=False)
    (tmp_path / "parts").mkdir()
    TABLE.to_parquet(tmp_path / "parts" / "0.parquet")
    for name in ("a.tsv.zip", "parts", "parts/0.parquet"):
        assert_frame_equal(read_table(tmp_path / name), TABLE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("name;income\nAnn;1.234\nBob;52.000\n", "ambiguous numbers in column 2"),
        ('name,income\nAnn,"1,234"\nBob,870\n', "ambiguous numbers in column 2"),
        ("name;income\nAnn;1,5\nBob;2.5\n", "ambiguous numbers in column 2"),
        ('name,ticked\nAnn,"1,2"\nBob,3\n', "ambiguous numbers in column 2"),
        (CLEAN.replace("-1500.25", "(1500.25)"), "brackets"),
        (CLEAN.replace("0.75", "#DIV/0!"), "spreadsheet errors"),
        (CLEAN.replace("34", "\uff13\uff14"), "full-width digits"),
        (BODY, "no header"),
        ("Ann Lee,ann@x.org\nBob Ray,bob@x.org\n", "no header"),
        ("Ann\nBob\nAnn\n", "no header"),
        (CLEAN.replace("Bob Ray", "Ray, Bob"), r"7 field\(s\) on line 3"),
        (CLEAN.replace("Ann Lee", "Lee, Ann"), r"7 field\(s\) on line 2"),
        (CLEAN.replace("Oslo,", ""), r"5 field\(s\) on line 5"),
        (CLEAN.replace("Oslo,", "").replace("Di Wu", '"Wu, Di"'), r"5 field\(s\) on line 5"),
        (SEMICOLONS + "Printed by Ann\n", r"1 field\(s\) on line 6"),
        (CLEAN.replace("0.75", '"0.75'), "never closed"),
        (CLEAN + "Total,,,1318437,,\n", "totals row"),
        (CLEAN + ",,158,1318437,,\n", "totals row"),
        (CLEAN + CLEAN, "repeats line 1"),
        (f"{HEADER}\n,,years,EUR,,\n{BODY}", "row of units"),
        (f"{HEADER}\n,,-,-,,-\n{BODY}", "row of units"),
        (CLEAN.replace("income", "age "), "duplicate column names: columns 3 and 4"),
        ("Staff list\n\nName\nAnn\nBob\n", "header may be above or below"),
        ("Ann's notes\n" * 21 + HEADER + "\n" + BODY * 10, "over 20 rows"),
        ("name age score\nAnn 34 1.5\nBob 51 2.5\n", "separated by spaces"),
        (CLEAN.encode("cp1252"), "not UTF-8"),
        ((HEADER + "\n" + "Ann,Oslo,1,2,True,3\n" * 2000 + BODY).encode("cp1252"), "not UTF-8"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        (b"PK\x03\x04Ann", "Excel"),
        ("", "is empty"),
        ("\n,,\n", "is empty"),
        (HEADER, "no rows"),
    ],
    ids=lambda value: ascii(value)[-30:],
)
def test_a_doubtful_file_is_refused_with_its_cause_and_no_cell(read, tmp_path, content, cause):
    with pytest.raises(DataError) as raised:
        read(content)
    start, _, message = str(raised.value).partition("people.csv ")
    assert start.startswith(str(tmp_path))
    assert raised.match(cause)
    assert not any(word in message for word in ("Ann", "Bob", "234", "catalog", "load_args"))


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.xlsx", "Excel"),
        ("a.json", "is not named"),
        ("a.parquet", "cannot be opened"),
        ("a.csv.gz", "cannot be opened"),
    ],
)
def test_a_file_in_another_format_is_refused(read, name, cause):
    with pytest.raises(DataError, match=f"{name} .*{cause}"):
        read(CLEAN, name)


@pytest.mark.parametrize("name", ["a.csv", "a.parquet"])
def test_a_missing_file_is_named(tmp_path, name):
    with pytest.raises(DataError, match=f"{name} does not exist"):
        read_table(tmp_path / name)
