import csv
import io
import random

import pytest

from zhner.util.delimited import parse_delimited, split_cells
from zhner.util.errors import ZhnerError
from zhner.util.textfile import split_lines


@pytest.mark.parametrize("delimiter", ",\t;")
def test_rows_that_the_csv_module_writes_are_read_back(delimiter):
    rng, buffer = random.Random(1), io.StringIO(newline="")
    rows = [["id", "text"]] + [["".join(rng.choices('京a ",\t\r\n', k=4)) for _ in range(2)] for _ in range(300)]
    csv.writer(buffer, delimiter=delimiter).writerows(rows)
    assert [cells for _, cells in parse_delimited(split_lines(buffer.getvalue())[:-1], "table")] == rows


def test_unquoted_tsv_keeps_its_quotation_marks_and_line_numbers():
    lines = ["id\ttext", '1\t"你好"他说', '2\t"没有结尾', "3\t北京", '4\t"a', 'b"', "5\tx"]
    assert list(parse_delimited(lines, "table", "\t"))[1:] == [
        (2, ["1", '"你好"他说']),
        (3, ["2", '"没有结尾']),
        (4, ["3", "北京"]),
        (5, ["4", "a\nb"]),
        (7, ["5", "x"]),
    ]


def test_an_unclosed_quote_in_csv_is_an_error():
    with pytest.raises(ZhnerError, match="table:2: a quoted cell is not closed"):
        list(parse_delimited(["id,text", '1,"a', "2,b"], "table"))


def test_a_single_column_is_not_split_at_marks_in_its_texts():
    lines = ["text", "a;b", "c;d", "e;f"]
    assert [cells for _, cells in parse_delimited(lines, "table", column_name="text")] == [[line] for line in lines]


def test_split_cells_unquotes_only_enclosed_cells():
    assert split_cells('"a,""b"""\tPER', "\t") == ['a,"b"', "PER"]
    assert split_cells('"\t"O"', "\t") == ['"', "O"]
