from reviews.filings.form_layout import lay_out
from tieout_engine.report_lines import Line, Place


def line(code, title, number="", column="", column_title="", schedule="S", **more):
    return Line(code, title, number=number, schedule=schedule, form_column=column, column_title=column_title, **more)


def drawn(*lines):
    """Returns each block as its columns' letters and then its rows, with a dot for each level of indentation."""
    blocks = []
    for block in lay_out("S", ((each, each.code) for each in lines)):
        blocks.append(rows := ["".join(column.letter for column in block.columns)])
        for row in block.rows:
            rows += [f"{'.' * depth}{heading}" for depth, heading in row.headings]
            rows.append(f"{'.' * row.depth}{row.caption} {' '.join(cell or '-' for cell in row.cells)}")
    return blocks


def test_each_part_of_a_caption_is_written_once():
    assert drawn(
        line("a", "Loans > Secured > Homes"),
        line("b", "Loans > Secured > Farms"),
        line("c", "Loans > Other"),
        line("d", "Loans > Other > Of which cards"),
        line("e", "Deposits > Other"),
    ) == [["", "Loans", ".Secured", "..Homes a", "..Farms b", ".Other c", "..Of which cards d", "Deposits", ".Other e"]]


def test_a_grid_ends_where_its_columns_take_other_titles():
    assert drawn(
        line("a", "Homes", "1", "A", "Past due"),
        line("b", "Homes", "1", "B", "Nonaccrual"),
        line("c", "Farms", "2", "B", "Nonaccrual"),
        line("d", "Sold", "3", "A", "Number"),
        line("e", "Memo", "M1", "A"),
    ) == [["AB", "Homes a b", "Farms - c"], ["A", "Sold d"], ["", "Memo e"]]


def test_a_columns_title_has_its_true_letter_and_no_item_is_lost_without_one():
    titled = [line("k", "Cash", "1", "A", "(Column K) 250%"), line("a", "Cash", "1", "A", "(Column A) Total")]
    assert drawn(*titled) == [["AK", "Cash a k"]]
    assert drawn(line("k", "Cash", "1", "A"), line("a", "Cash", "1", "A")) == [["AA", "Cash k a"]]


def test_without_titles_only_a_long_run_of_single_items_leaves_the_grid():
    def grid(number):
        return [line(f"{number}{column}", "Grid", number, column) for column in "AB"]

    singles = [line(code, "One", code, "A") for code in "wxyz"]
    assert drawn(*grid("1"), line("v", "One", "2", "A"), *grid("3"), *singles) == [
        ["AB", "Grid 1A 1B", "One v -", "Grid 3A 3B"],
        ["", "One w", "One x", "One y", "One z"],
    ]


def test_cells_join_their_row_however_they_are_listed_and_captioned():
    by_column = [line(f"{row}{column}", row, row, column) for column in "AB" for row in "12"]
    assert drawn(*by_column) == [["AB", "1 1A 1B", "2 2A 2B"]]
    captioned = [line("a", "Homes > Past due", "1", "A"), line("b", "Homes > Nonaccrual", "1", "B")]
    assert drawn(*captioned, line("c", "Part II", "1", "A")) == [["AB", "Homes a b", "Part II c -"]]


def test_an_item_of_another_schedule_stands_at_its_number():
    visitor = line("v", "Total assets", "12", schedule="RC", also_at=[Place("S", "9")])
    assert drawn(visitor, line("a", "First", "2"), line("b", "Last", "10")) == [
        ["", "First a", "Total assets v", "Last b"]
    ]
