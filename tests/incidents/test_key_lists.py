import io

import openpyxl
import pytest

from reviews.incidents.key_lists import MAX_KEYS, keys_in_file, keys_typed
from tieout_engine.errors import BadInput


def workbook(*rows):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    book.save(file)
    return file.getvalue()


def test_typed_keys_are_one_to_a_line():
    assert keys_typed(" a, inc \n\n007\na, inc", ["id"]) == [["a, inc"], ["007"]]
    assert keys_typed('1, "a, inc"\n2,b', ["book", "id"]) == [["1", "a, inc"], ["2", "b"]]


@pytest.mark.parametrize(
    "content",
    [
        b"007\r\n12\r\n",
        b"\xef\xbb\xbfLoan ID\n007\n12",
        b'"loan_id"\n"007"\n"12"\n',
        b"amount;LOAN_ID\n1,5;007\n2,5;12\n",
        "memo\tloan_id\né\t007\n\t12\n".encode("utf-16"),
        workbook(["Memo", "Loan id"], ["x", "007"], [], [None, 12]),
        workbook(["007"], [12]),
        b"Loans to correct\n\nloan_id,amount\n007,1\n12,2\n",
    ],
    ids=range(8),
)
def test_a_file_lists_the_keys_or_names_their_column(content):
    assert keys_in_file(content, ["loan_id"]) == [["007"], ["12"]]


def test_a_key_of_several_columns_is_read_in_the_datasets_order():
    assert keys_in_file(b"id,book\na,1\n", ["book", "id"]) == keys_in_file(b"1;a\n", ["book", "id"]) == [["1", "a"]]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"id\n", "Give from 1"),
        (b"a\n" * (MAX_KEYS + 1), "Give from 1"),
        (b"loan,amount\na,1\n", "Line 1: A key is 1 value"),
        (b"loan;amount\na;1\n", "Line 1: A key is 1 value"),
        (b"id,amount\na,1\n,2\n", "Line 3"),
        (b"amount,id\n1,000,a\n", "Line 2"),
        (b"%PDF-1.4", "Save it as XLSX or CSV"),
    ],
    ids=range(7),
)
def test_no_line_of_a_file_is_passed_over(content, words):
    with pytest.raises(BadInput, match=words):
        keys_in_file(content, ["id"])
