"""Excel workbooks: which sheet is read, and what an export keeps."""

import datetime
import re
import zipfile

import openpyxl
import pytest
from openpyxl.cell.rich_text import CellRichText, TextBlock
from openpyxl.cell.text import InlineFont
from openpyxl.comments import Comment
from openpyxl.formatting.rule import CellIsRule
from openpyxl.styles import Font
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.formula import ArrayFormula
from openpyxl.worksheet.table import Table

import surelabel as sl
from surelabel.tables.dataset import Dataset
from surelabel.tables.export import export

ROWS = [["n", "y", "note"], [1, "a", "one"], [2, "b", "two"], [3, "b", "three"], [4, "a", "four"]]
TEXT_BOX = {"xl/drawings/drawing9.xml": b"<xdr:wsDr><xdr:sp macro=''>Read me</xdr:sp></xdr:wsDr>"}


def book_of(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def saved(book, tmp_path, extra=()):
    """As Excel would save it, where each formula has the value 7."""
    book.save(tmp_path / "t.xlsx")
    parts = parts_of(tmp_path / "t.xlsx") | dict(extra)
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content.replace(b"<v />", b"<v>7</v>").replace(b"<v></v>", b"<v>7</v>"))
    return tmp_path / "t.xlsx"


def exported(source, labels, dropped=()):
    export(Dataset.read(source, "y"), labels, dropped, source.with_name("out.xlsx"))
    return source.with_name("out.xlsx")


@pytest.mark.parametrize(
    "about",
    [
        [["column", "meaning"], ["n", "a number"], ["y", "the label"]],
        [["Columns"], [], ["y", "the label"], ["n", "a number"]],
        [["n", "y", "note"], ["a number", "the label", "some text"]],
        [["y", "rows"], ["a", 2], ["b", 2]],
    ],
)
def test_a_sheet_about_the_table_is_passed_over(tmp_path, about):
    source = saved(book_of(About=about, Data=ROWS), tmp_path)
    assert Dataset.read(source, "y").labels.tolist() == list("abba")
    for dropped in ([], [3]):
        book = openpyxl.load_workbook(exported(source, {0: "b"}, dropped))
        assert (book["Data"]["B2"].value, book["About"]["A1"].value) == ("b", about[0][0])


def test_of_two_tables_the_first_is_read_and_named(tmp_path):
    with pytest.warns(sl.SurelabelWarning, match="Only the sheet 'Train'.*'Test'"):
        assert len(Dataset.read(saved(book_of(Train=ROWS, Test=ROWS + ROWS[1:]), tmp_path), "y")) == 4


def test_a_note_beside_the_table_is_not_read(tmp_path):
    book = book_of(Data=ROWS)
    book["Data"]["D3"], book["Data"]["F9"] = "ask Ann", "and Bob"
    with pytest.warns(sl.SurelabelWarning, match="'ask Ann' in line 3"):
        assert Dataset.read(saved(book, tmp_path), "y").table.frame.to_numpy().tolist() == ROWS[1:]


def test_new_labels_change_nothing_else(tmp_path):
    book = book_of(Data=[*ROWS, [5, None, "=A2"], [6]])
    book["Data"]["B2"].font = Font(bold=True)
    source = saved(book, tmp_path, TEXT_BOX)
    with pytest.warns(sl.SurelabelWarning, match="unlabelled|keep their values"):
        out = exported(source, {0: "=x & <y>", 1: sl.UNCLEAR, 4: "b", 5: 12})
    assert [name for name, part in parts_of(source).items() if part != parts_of(out)[name]] == [
        "xl/worksheets/sheet1.xml"
    ]
    sheet = openpyxl.load_workbook(out, data_only=True)["Data"]
    assert [*sheet.values][1:] == [
        (1, "=x & <y>", "one"), (2, None, "two"), (3, "b", "three"), (4, "a", "four"), (5, "b", 7), (6, 12, None)
    ]  # fmt: skip
    assert sheet["B2"].font.bold


def test_what_belongs_to_a_row_moves_up_with_it(tmp_path):
    book = book_of(Data=ROWS)
    sheet, rich = book["Data"], CellRichText("fo", TextBlock(InlineFont(b=True), "ur"))
    for line in range(2, 6):
        sheet.cell(line, 1).hyperlink = f"https://example.invalid/{line - 1}"
    sheet["C5"], sheet["C4"].comment, sheet.row_dimensions[4].height = rich, Comment("odd", "Ann"), 40
    sheet.merge_cells("E5:F5")
    sheet.add_table(Table(displayName="Rows", ref="A1:C5"))
    sheet.add_data_validation(DataValidation("list", formula1='"a,b"', sqref="B2:B5"))
    sheet.conditional_formatting.add("A3 A5", CellIsRule("equal", ["4"], font=Font(bold=True)))
    sheet = openpyxl.load_workbook(exported(saved(book, tmp_path), {}, [1]), rich_text=True)["Data"]
    assert [(cell.value, cell.hyperlink.target[-1]) for cell in sheet["A"][1:]] == [(1, "1"), (3, "3"), (4, "4")]
    assert (sheet["C4"].value, sheet["C3"].comment.text, sheet.row_dimensions[3].height) == (rich, "odd", 40)
    ranges = [
        sheet.merged_cells,
        sheet.tables["Rows"].ref,
        sheet.data_validations.dataValidation[0].sqref,
        *(cells.sqref for cells in sheet.conditional_formatting),
    ]
    assert [*map(str, ranges)] == ["E4:F4", "A1:C4", "B2:B4", "A4"]


@pytest.mark.parametrize(("label", "dropped"), [("a", [1]), ("=A2", [])])
def test_losses_are_named_before_anything_is_written(tmp_path, label, dropped):
    source = saved(book_of(Data=[*ROWS, [5, label]]), tmp_path, TEXT_BOX)
    with pytest.raises(sl.SurelabelWarning, match=r"will lack.*text boxes"):  # the tests make an error of a warning
        exported(source, {4: "b"}, dropped)
    assert [*tmp_path.iterdir()] == [source]


def computed(tmp_path, rows):
    """A workbook in which a cell ``(formula, type, value)`` is saved as Excel saves it."""
    book = book_of(Data=[[cell[0] if isinstance(cell, tuple) else cell for cell in row] for row in rows])
    book["Data"]["D2"].number_format = "yyyy-mm-dd"
    book.save(tmp_path / "t.xlsx")
    parts = parts_of(tmp_path / "t.xlsx")
    values = (cell[1:] for row in rows for cell in row if isinstance(cell, tuple))
    parts["xl/worksheets/sheet1.xml"] = re.sub(
        r"<c ([^>]*)>(<f[^/]*</f>)<v ?/?>(?:</v>)?",
        lambda found: '<c {0} t="{2}">{1}<v>{3}</v>'.format(*found.groups(), *next(values)),
        parts["xl/worksheets/sheet1.xml"].decode(),
    )
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return tmp_path / "t.xlsx"


def test_labels_that_are_formulas_become_values_and_other_formulas_keep_theirs(tmp_path):
    rows = [
        ["id", "y", "ok", "day"],
        [("=ROW()", "n", 2), ('=LOWER("A")', "str", "a"), ("=1=1", "b", 1), ("=TODAY()", "n", 45292)],
        [("=T(E3)", "str", "x &amp; y"), ("=B2", "str", "a"), ("=NA()", "e", "#N/A"), ("=PI()", "n", 3.25)],
    ]
    with pytest.warns(sl.SurelabelWarning, match="are plain values|keep their values"):
        out = exported(computed(tmp_path, rows), {0: "b"})
    assert [*openpyxl.load_workbook(out, data_only=True)["Data"].values][1:] == [
        (2, "b", True, datetime.datetime(2024, 1, 1)),
        ("x & y", "a", "#N/A", 3.25),
    ]
    assert [*openpyxl.load_workbook(out)["Data"].values][2] == ("=T(E3)", "a", "=NA()", "=PI()")


def test_labels_that_one_formula_fills_with_other_columns_are_refused(tmp_path):
    rows = [["n", "y"], [(ArrayFormula("A2:B3", "=Other!A2:B3"), "n", 1), "a"], [2, "b"]]
    with pytest.raises(sl.InputError, match="one formula fills the cells A2:B3"):
        exported(computed(tmp_path, rows), {0: "b"})
