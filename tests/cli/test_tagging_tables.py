"""Tagging a column of a table, and writing a row for each entity."""

import csv
import datetime
import decimal
import io
from pathlib import Path

import pytest
from helpers import parse_records

HEADER = ["id", "type", "正文"]
ROWS = [["007", "a", "张三住在北京。"], ["008", "b", ""], ["009", "=1+1", '他说"好",\n李四']]
EXPECTED_ROWS = [
    ["id", "input_type", "正文", "word", "type", "start", "end"],
    [*ROWS[0], "张三", "PER", 0, 2],
    [*ROWS[0], "北京", "LOC", 4, 6],
    [*ROWS[1], "", "", "", ""],
    [*ROWS[2], "李四", "PER", 7, 9],
]


@pytest.fixture
def openpyxl():
    pytest.importorskip("python_calamine")
    return pytest.importorskip("openpyxl")


@pytest.fixture
def parquet():
    return pytest.importorskip("pyarrow.parquet")


def format_csv(rows, **options):
    buffer = io.StringIO(newline="")
    csv.writer(buffer, **options).writerows(rows)
    return buffer.getvalue()


def parse_csv(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


def encode_workbook(openpyxl, *sheets):
    workbook, buffer = openpyxl.Workbook(), io.BytesIO()
    for index, rows in enumerate(sheets):
        sheet = workbook.create_sheet(f"Data{index}")
        for row in rows:
            sheet.append(row)
        for cell in (cell for row in sheet.rows for cell in row if cell.data_type == "f"):
            cell.data_type = "s"
    workbook.save(buffer)
    return buffer.getvalue()


def encode_parquet(parquet, columns):
    buffer = io.BytesIO()
    parquet.write_table(pytest.importorskip("pyarrow").table(columns), buffer)
    return buffer.getvalue()


def test_csv_output_has_a_row_for_each_entity_and_a_byte_order_mark(tag, tmp_path):
    assert tag(format_csv([HEADER, *ROWS]), "--text_column=正文", "--output_file=out.csv", name="in.csv").status == 0
    expected = "\ufeff" + format_csv(EXPECTED_ROWS).replace("=1+1", "'=1+1")
    assert (tmp_path / "out.csv").read_bytes() == expected.encode()


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("in.csv", format_csv([HEADER, *ROWS]).encode("gbk")),
        ("in.CSV", format_csv([HEADER, *ROWS], delimiter=";", quoting=csv.QUOTE_ALL).encode("utf-8-sig")),
        ("in.csv", "sep=|\n" + format_csv([HEADER, *ROWS], delimiter="|")),
        (
            "in.csv",
            format_csv([["报表"], [], HEADER, ROWS[0], ["", "", ""], ["  "], HEADER, ["008", "b"], ROWS[2], []]),
        ),
        ("in.tsv", format_csv([HEADER, *ROWS], delimiter="\t")),
        ("in.txt", format_csv([HEADER, *ROWS], delimiter="\t").encode("utf-16")),
    ],
    ids=["gbk", "semicolons", "sep_line", "title_and_blank_rows", "tsv", "excel_unicode_text"],
)
def test_tables_as_spreadsheets_save_them(tag, name, content):
    tagged = parse_records(tag(content, "--text_column=正文", name=name).out)
    assert [list(record.values())[:-1] for record in tagged] == ROWS


def test_a_table_of_several_blocks_is_tagged_whole(tag):
    rows = [[str(number), "x" * 300, "北京"] for number in range(2000)]
    _, *tagged = parse_csv(tag(format_csv([["id", "note", "text"], *rows]), "--output_format=csv", name="in.csv").out)
    assert [row[:4] for row in tagged] == [[*row, "北京"] for row in rows]


def test_a_missing_column_lists_the_columns(tag):
    result = tag(format_csv([HEADER, *ROWS]), name="in.csv")
    assert (
        result.status == 1
        and "in.csv:1: no column is named 'text'. The columns are: 'id', 'type', '正文'" in result.err
    )


def test_a_row_with_too_many_cells_is_an_error(tag):
    assert "in.csv:3: the row has 3 cells" in tag("id,text\n1,a,\n2,b,c\n", name="in.csv").err


def test_unnamed_and_repeated_columns_are_kept(tag):
    assert parse_records(tag(",a,a, Text \n0,1,2,x\n", name="in.csv").out) == [
        {"column_1": "0", "a": "1", "a_2": "2", "Text": "x", "entities": []}
    ]


def test_a_table_without_rows_keeps_its_header(tag):
    assert tag("id,text\n", "--output_format=csv", "--scores", name="in.csv").out == (
        "\ufeffid,text,word,type,start,end,score\r\n"
    )


def test_csv_cells_never_become_formulas(tag):
    cells = ["=A1", "+1+1", "-2*3", "@张三", "\t=1", "-5", "+1.5e3", "-"]
    _, *rows = parse_csv(tag("\n".join(cells), "--output_format=csv").out)
    assert [row[0] for row in rows] == ["'" + cell for cell in cells[:5]] + cells[5:]


def test_json_fields_that_appear_late_become_columns(tag):
    source = '{"text": ""}\n' * 3000 + '{"text": "北京", "tags": ["a"], "ok": true}'
    header, *rows = parse_csv(tag(source, "--output_format=csv").out)
    assert (header[:3], rows[-1][:4], len(rows)) == (["text", "tags", "ok"], ["北京", '["a"]', "true", "北京"], 3001)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--output_file=out.xls"], "Use .xlsx"),
        (["--output_file=out.xlsx", "--output_format=jsonl"], "cannot be written to out.xlsx"),
        (["--output_format=excel"], "xlsx, parquet"),
        (["--input_format=conll"], "cannot be tagged"),
    ],
)
def test_unusable_formats_are_refused(tag, flags, message):
    assert message in tag("北京", *flags).err


def test_a_workbook_keeps_strings_as_strings(tag, openpyxl):
    source = encode_workbook(openpyxl, [HEADER, *ROWS], [["other"]])
    result = tag(source, "--text_column=正文", "--output_file=out.xlsx", name="in.xlsx")
    assert result.err.count("in.xlsx[Data1]: skipped, having no column '正文'") == 1
    sheet = openpyxl.load_workbook("out.xlsx").active
    assert [["" if value is None else value for value in row] for row in sheet.values] == EXPECTED_ROWS
    assert {cell.data_type for row in sheet.rows for cell in row} == {"s", "n"}


def test_every_sheet_with_the_text_column_is_tagged(tag, openpyxl):
    source = encode_workbook(openpyxl, [["说明"]], [["text"], ["a"]], [["id", "text"], [7, "b"]])
    tag(source, "--output_file=out.csv", name="in.xlsx")
    rows = parse_csv(Path("out.csv").read_text("utf-8"))
    assert [row[:3] for row in rows] == [["text", "sheet", "id"], ["a", "Data1", ""], ["b", "Data2", "7"]]


def test_markup_and_links_stay_text_in_a_workbook(tag, openpyxl):
    texts = ["<r><t>x</t></r>", "<r>&</r>", "https://example.com", "{=A1}", " x "]
    tag("\n".join(texts), "--output_file=out.xlsx")
    cells = openpyxl.load_workbook("out.xlsx").active["A"][1:]
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in cells] == [(text, "s", None) for text in texts]


def test_workbook_cell_types_are_kept(tag, openpyxl):
    row = [7, 1.5, datetime.datetime(2024, 5, 6, 7, 8), True, 12345]
    tag(encode_workbook(openpyxl, [["a", "b", "c", "d", "text"], row]), "--output_file=out.xlsx", name="in.xlsx")
    assert list(list(openpyxl.load_workbook("out.xlsx").active.values)[1][:5]) == row
    tag('{"text": "", "id": 1234567890123456789}', "--output_file=out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["B2"].value == "1234567890123456789"


def test_rows_past_the_sheet_limit_continue_on_another_sheet(tag, openpyxl, monkeypatch):
    monkeypatch.setattr("zhner.inference.workbook_output.MAX_SHEET_ROWS", 3)
    assert "fill 2 sheets" in tag("a\nb\nc", "--output_file=out.xlsx").err
    assert [[row[0] for row in sheet.values] for sheet in openpyxl.load_workbook("out.xlsx")] == [
        ["text", "a", "b"],
        ["text", "c"],
    ]


def test_a_cell_past_the_length_limit_is_an_error_and_the_partial_workbook_opens(tag, openpyxl):
    result = tag("北京\n" + "好。" * 17_000, "--output_file=out.xlsx")
    assert (
        result.status == 1 and "row 3, column 'text'" in result.err and "partial results are in out.xlsx" in result.err
    )
    assert [row[0] for row in openpyxl.load_workbook("out.xlsx").active.values if row[0]] == ["text", "北京"]


def test_parquet_columns_keep_their_types(tag, parquet):
    columns = {
        "id": ["007", None],
        "price": [decimal.Decimal("1.50"), None],
        "day": [datetime.date(2024, 5, 6)] * 2,
        "tags": [[1], []],
        "text": ["张三李四", None],
    }
    source = encode_parquet(parquet, columns)
    assert tag(source, "--output_file=out.parquet", name="in.parquet").status == 0
    table = parquet.read_table("out.parquet")
    assert table.select(list(columns)).equals(parquet.read_table("in.parquet").take([0, 0, 1]))
    assert table.select(["word", "start"]).to_pydict() == {"word": ["张三", "李四", None], "start": [0, 2, None]}
    assert parse_records(tag(source, name="in.parquet").out)[0]["price"] == "1.50"


def test_uncommon_arrow_types_pass_through(tag, parquet, openpyxl):
    pa = pytest.importorskip("pyarrow")
    columns = {
        "text": pa.array(["张三李四"], pa.string_view()),
        "category": pa.array(["a"], pa.dictionary(pa.int8(), pa.string(), ordered=True)),
        "time": pa.array([10**18], pa.timestamp("ns", "Asia/Shanghai")),
        "price": [decimal.Decimal("1.50")],
        "map": pa.array([[("k", 1)]], pa.map_(pa.string(), pa.int8())),
        "blob": [b"\xff"],
        "nothing": [None],
    }
    source = encode_parquet(parquet, columns)
    for name in ("out.parquet", "out.xlsx", "out.csv", "out.jsonl"):
        assert tag(source, f"--output_file={name}", name="in.parquet").status == 0
    assert parquet.read_table("out.parquet", columns=list(columns)).to_pylist() == pa.table(columns).to_pylist() * 2
    cells = list(openpyxl.load_workbook("out.xlsx").active.values)[1]
    assert cells[:5] == ("张三李四", "a", "2001-09-09 09:46:40+08:00", 1.5, '[["k",1]]')


def test_parquet_types_are_inferred_from_every_json_record(tag, parquet):
    tag('{"text": "", "a": 1, "b": 1, "c": 1}\n{"text": "", "a": null, "b": 0.5, "c": "x"}', "--output_file=o.parquet")
    assert parquet.read_table("o.parquet", columns=["a", "b", "c"]).to_pydict() == {
        "a": [1, None],
        "b": [1.0, 0.5],
        "c": ["1", "x"],
    }


@pytest.mark.parametrize("name", ["in.xlsx", "in.parquet"])
def test_a_damaged_table_is_a_clear_error(tag, openpyxl, parquet, name):
    assert f"error: {name} cannot be read as" in tag("id,text\n1,x\n", name=name).err
