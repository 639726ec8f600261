"""Tables as people save them give the same values, or a message that names the cause."""

import io
import math
import unicodedata
from datetime import date, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from openpyxl import Workbook

from radscore.errors import Refusal
from radscore.tables import read
from radscore.tables.read import read_table
from radscore.tables.table import MAX_NUMBER
from radscore.tables.write import write_csv

CLEAN = """\
id,centre,outcome,entropy,energy
007,Zürich,1,4.125,1234.5
012,Bern,0,3.5,-1.5e-05
013,Bern,0,,22345
014,Bern,,2.25,0.5
"""
HEADER, BODY = CLEAN.split("\n", 1)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "decomposed accents": unicodedata.normalize("NFD", CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "decimal commas": GERMAN,
    "thousands points": GERMAN.replace("1234,5", "1.234,5").replace("22345", "22.345"),
    "thousands spaces": GERMAN.replace("1234,5", "1\u202f234,5"),
    "thousands commas": CLEAN.replace("1234.5", '"1,234.5"'),
    "typeset minus": CLEAN.replace("-1.5", "\N{MINUS SIGN}1.5"),
    "separator line": "sep=;\n" + GERMAN,
    "title": "Cohort, second export\n\nSaved,2024-01-31,,,\n" + CLEAN,
    "groups": "case,case,case,texture,texture\n" + CLEAN,
    "merged groups": "case,,clinic,texture,\n" + CLEAN,
    "capitals": f"{HEADER.upper()}\n{BODY}",
    "spaces": CLEAN.replace(",", " , "),
    "empty rows": CLEAN.replace("\n012", "\n  \n,,,,\n012") + ",,,,\n\n",
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "words": CLEAN.replace(",1,", ",Yes,").replace(",0,", ",no,").replace(",,", ",NA,"),
    "float outcomes": CLEAN.replace(",1,", ",1.0,").replace(",0,", ",0.0,"),
    "index": "".join(f"{i - 1 if i else ''},{row}\n" for i, row in enumerate(CLEAN.splitlines())),
    "pyradiomics": f"{HEADER},diagnostics_Mask-original_VoxelNum\n" + BODY.replace("\n", ",9\n"),
}


@pytest.fixture
def table_of(tmp_path):
    def saved(content, name="table.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name)

    return saved


def assert_is_the_clean_table(table):
    assert table.text("id") == ["007", "012", "013", "014"]
    assert table.text("centre") == ["Zürich", "Bern", "Bern", "Bern"]
    assert_array_equal(table.outcomes("outcome"), [1, 0, 0, np.nan])
    assert_array_equal(
        table.matrix(["entropy", "energy"]).T,
        [[4.125, 3.5, np.nan, 2.25], [1234.5, -1.5e-05, 22345, 0.5]],
    )
    numeric = {name.lower() for name in table.columns if table.is_numeric(name)}
    assert numeric - {"id", "outcome"} == {"entropy", "energy"}


@pytest.mark.parametrize("form", SAVED)
def test_saved_forms(form, table_of):
    assert_is_the_clean_table(table_of(SAVED[form]))


def workbook(*extra_sheets):
    book = Workbook()
    book.active.append(["Read me first"])
    for name in ("cases", *extra_sheets):
        sheet = book.create_sheet(name)
        sheet.append(["Cohort"])
        sheet.append([])
        sheet.append([None, *HEADER.split(","), "scanned"])
        sheet.append([None, 7, "Zürich", True, 4.125, 1234.5, datetime(2024, 2, 1)])
        sheet.append([None, "012", "Bern ", False, "3.5", -1.5e-05])
        sheet.append([None, "013", "Bern", 0, "#N/A", 22345.0])
        sheet.append([None, "014", "Bern", None, 2.25, 0.5])
        sheet["B4"].number_format = "000"
    book.save(data := io.BytesIO())
    return data.getvalue()


def test_workbook(table_of):
    table = table_of(workbook(), "table.XLSX")
    assert_is_the_clean_table(table)
    assert table.dates("scanned") == [date(2024, 2, 1), None, None, None]
    assert table.cell(1, "ENERGY").endswith("sheet 'cases', row 5, column 'energy'")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        (HEADER, "t.csv", "no rows below"),
        ("1,2\n3,4\n", "t.csv", "expected column names"),
        (CLEAN.encode("cp1252"), "t.csv", "Save it as CSV UTF-8"),
        (CLEAN.replace("energy", "entropy "), "t.csv", "two columns are named 'entropy'"),
        (CLEAN.replace("3.5", "3,5"), "t.csv", "row 3 has 6 cells"),
        (CLEAN.replace("3.5,", ""), "t.csv", "row 3 has 4 cells"),
        (CLEAN.replace("012", '"012'), "t.csv", "line 3: check the quotation marks"),
        (CLEAN + "Total,,1,9.9,1\n", "t.csv", "row 6, column 'id': 'Total' marks a summary"),
        (CLEAN, "t.xlsx", "not an Excel workbook"),
        (CLEAN, "t.xls", "save it as .xlsx"),
        pytest.param(workbook("more"), "t.xlsx", "'cases' and 'more' hold like", id="two sheets"),
    ],
)
def test_unreadable_files(content, name, message, table_of):
    with pytest.raises(Refusal, match=message):
        table_of(content, name)


def test_missing_file_and_column(tmp_path, table_of):
    with pytest.raises(Refusal, match="Cannot read"):
        read_table(tmp_path / "absent.csv")
    with pytest.raises(Refusal, match=r"no column 'outcom'\. The nearest is 'outcome'"):
        table_of(CLEAN).outcomes("outcom")


@pytest.mark.parametrize(("limit", "message"), [("MAX_BYTES", "MB"), ("MAX_CELLS", "cells")])
def test_limits(limit, message, table_of, monkeypatch):
    monkeypatch.setattr(read, limit, 10)
    with pytest.raises(Refusal, match=f"over the limit .* {message}"):
        table_of(CLEAN)


def test_a_total_resection_is_no_summary(table_of):
    assert len(table_of("extent,id\nTotal,1\nPartial,2\nBiopsy,3\nTotal,4\n")) == 4


def test_unnamed_columns_do_not_make_the_first_case_a_header(table_of):
    table = table_of("id,path,,\na,x,late,ask\nb,y,,\nc,z,,\n")
    assert table.text("id") == ["a", "b", "c"]


@pytest.mark.parametrize("cell", ["about 3", "#DIV/0!", "inf", "1_0", "<0.1", "10²", "3,5"])
def test_a_bad_cell_is_named_and_its_column_not_lost(cell, table_of):
    table = table_of(CLEAN.replace("2.25", f'"{cell}"'))
    assert table.is_numeric("entropy")
    with pytest.raises(Refusal, match="row 5, column 'entropy'"):
        table.numbers("entropy")


@pytest.mark.parametrize(
    ("cell", "beside", "value"),
    [
        ("1,234", "0,5", 1.234),
        ("1.234", "0.5", 1.234),
        ("1.234", "5", 1.234),
        ("1,234", "0.5", None),
        ("1,234", "5", None),
        ("1.234", "0,5", None),
    ],
)
def test_three_digits_after_a_mark(cell, beside, value, table_of):
    table = table_of(f"a;b\n{cell};{beside}\n950;1\n")
    if value:
        assert table.numbers("a").tolist() == [value, 950]
    else:
        with pytest.raises(Refusal, match=r"row 2, column 'a'.*thousands"):
            table.numbers("a")


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-02-01", "2024-01-31T10:00:00"),
        ("01.02.2024", "31.1.24"),
        ("1/2/2024", "31/01/2024"),
        ("2/1/24", "1/31/2024 10:00 AM"),
        ("20240201", "2024/01/31"),
        ("1 Feb 2024", "January 31, 2024"),
    ],
)
def test_dates(cells, table_of):
    table = table_of("id;d\n" + "".join(f"x;{cell}\n" for cell in cells))
    assert table.dates("d") == [date(2024, 2, 1), date(2024, 1, 31)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (("01/02/2024", "03/04/2024"), "day or the month first"),
        (("31/01/2024", "01/31/2024"), "row 3.*another order"),
        (("45322", "45323"), "not a date"),
        (("2024-02-30", ""), "not a date"),
    ],
)
def test_doubtful_dates(cells, message, table_of):
    with pytest.raises(Refusal, match=message):
        table_of("id;d\n" + "".join(f"x;{cell}\n" for cell in cells)).dates("d")


def test_outcomes(table_of):
    table = table_of("signs,named,coded\n+,High,1\n-,low,2\n")
    assert table.outcomes("signs").tolist() == [1, 0]
    assert table.outcomes("named", "high", "low").tolist() == [1, 0]
    with pytest.raises(Refusal, match="row 3, column 'coded': '2' is not an outcome"):
        table.outcomes("coded")


texts = st.text("=+-@'\",;\t\n aé1.", max_size=6).map(str.strip)
floats = st.floats(-MAX_NUMBER, MAX_NUMBER) | st.just(float("nan"))


@given(st.lists(st.tuples(texts, floats), min_size=1, max_size=8))
def test_what_is_written_reads_back_exactly(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    write_csv(path, ["id", "=text", "number"], [(i, *row) for i, row in enumerate(rows)])
    table = read_table(path)
    assert table.text("=text") == [text for text, _ in rows]
    assert_array_equal(table.numbers("number"), [number for _, number in rows])


def test_text_never_becomes_a_formula():
    write_csv(out := io.StringIO(), ["a"] * 6, [["=1+1", "@x", "-2+3", -2.5, math.nan, None]])
    assert out.getvalue().splitlines()[1] == "'=1+1,'@x,'-2+3,-2.5,,"


@given(st.text('01,.;\t"\r\n -ea\0', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_text(text)
    for method in ("numbers", "dates", "outcomes"):
        try:
            table = read_table(path)
            assert all(len(getattr(table, method)(name)) == len(table) for name in table.columns)
        except Refusal as refusal:
            message = str(refusal)
        else:
            continue
        assert "any.csv" in message


def test_real_tables_equal_pandas(real_data):
    import pandas as pd

    for name in ("glioma-idh-with-clinical.csv", "Fusco2022.csv", "LNDb.csv"):
        path = real_data("feature-tables") / name
        expected = pd.read_csv(path).select_dtypes("number")
        assert_array_equal(read_table(path).matrix(list(expected)), expected.to_numpy())


def test_details_above_a_narrow_table(table_of):
    table = table_of("Saved by,me\nCases,3\nSite,Bern\nid,path,y\na,x,1\nb,y,0\nc,z,1\nd,w,1\n")
    assert table.columns == ("id", "path", "y")
    assert table_of('"",path\na,x\nb,y\n').text("path") == ["x", "y"]


def test_a_control_character_in_a_cell_moves_no_other(tmp_path):
    (path := tmp_path / "table.csv").write_text("id,note,age\nA,one\x1ftwo,61\nB,three,47\n")
    assert read_table(path).text("note") == ["one two", "three"]
