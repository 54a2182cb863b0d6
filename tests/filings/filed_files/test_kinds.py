from decimal import Decimal

import pytest

from lineage_app.formats.filed_files.statements import Options
from lineage_app.formats.filed_files.values import read_filed_values
from lineage_app.formats.tables.files import AmbiguousFile
from tests.filings.filed_files.files import SDF, TABLE, XBRL, fact, workbook, xbrl
from tieout_engine.errors import BadInput
from tieout_engine.report_lines import Line, LineKind

LINES = [
    Line("RCON2200", "Number of things, in money"),
    Line("COUNT", "Staff", kind=LineKind.COUNT),
    Line("PERCENT", "Leverage", kind=LineKind.RATIO, unit="%"),
    Line("FRACTION", "Leverage", kind=LineKind.RATIO),
    Line("TEXT", "Answer", kind=LineKind.TEXT),
]
TITLE = "As of 2026-09-30\nAmounts in thousands"
WRITTEN = {"RCON2200": "4218", "COUNT": "6500", "PERCENT": "10.1800%", "FRACTION": "10.1800%", "TEXT": "Yes"}
EXPECTED = {"RCON2200": "4218000", "COUNT": "6500", "PERCENT": "10.1800", "FRACTION": "0.101800", "TEXT": "Yes"}


def read(content, currency="USD", **options):
    content = content.encode() if isinstance(content, str) else content
    return read_filed_values(content, LINES, Options(**options), currency=currency)


def filed(content, *arguments, **options):
    return {code: str(value.filed) for code, value in read(content, *arguments, **options).values.items()}


def table(title=TITLE, **values):
    return "\n".join([title, "Code;Value", *map(";".join, values.items())])


def sdf(**values):
    rows = (f"20260930;77001;{code};{value};20261020;A; caption;RC;1" for code, value in values.items())
    return "\n".join([SDF.splitlines()[0], *rows])


def in_cells(values, formats):
    def formatted(book):
        for row, shown in enumerate(formats, start=4):
            book["RC"].cell(row, 2).number_format = shown

    return workbook(formatted, RC=[*zip(TITLE.splitlines()), ["Code", "Value"], *zip(WRITTEN, values, strict=False)])


@pytest.mark.parametrize(
    "content",
    [
        table(**WRITTEN),
        table(**WRITTEN | {"PERCENT": "10.1800", "FRACTION": "0.101800"}),
        table(**WRITTEN | {"PERCENT": "10,1800 %", "FRACTION": "0,101800"}),
        sdf(**WRITTEN),
        "\n".join([TITLE, "\t".join(["IDRSSD", *WRITTEN]), "\t".join(["77001", *WRITTEN.values()])]),
        in_cells([4218, 6500, 0.1018, 0.1018, "Yes"], ["$#,##0", "0", "0.0000%", "0.000000"]),
        xbrl(
            fact("RCON2200", 4218000),
            fact("COUNT", 6500, unit="PURE"),
            *(fact(code, "0.101800", unit="PURE") for code in ("PERCENT", "FRACTION")),
            '<c:TEXT contextRef="now">Yes</c:TEXT>',
        ),
    ],
    ids=["table", "without signs", "decimal commas", "SDF", "bulk", "workbook", "XBRL"],
)
def test_only_amounts_are_scaled_and_a_ratio_keeps_its_digits(content):
    assert filed(content) == EXPECTED
    assert read(content).rounding == 1000


def test_text_in_sdf_keeps_its_semicolons():
    assert filed(sdf(TEXT="Fees; other; 007")) == {"TEXT": "Fees; other; 007"}


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (table(TEXT="No", COUNT="6.5"), "is not a whole number"),
        (table(TEXT="No", COUNT="$6"), "is money"),
        (table(TEXT="No", RCON2200="6%"), "is not an amount"),
        (table(TEXT="No", PERCENT="n/a"), "is not a ratio"),
        (table(COUNT="1", TEXT="#N/A"), "a spreadsheet’s error"),
        (table(COUNT="1", TEXT="#DIV/0!"), "a spreadsheet’s error"),
        (table(COUNT="1", TEXT="x" * 4001), "4,000 characters"),
        (xbrl(fact("RCON2200", 5), fact("COUNT", 5)), "and the line is a count"),
    ],
    ids=lambda each: each[-20:],
)
def test_a_value_of_another_kind_is_a_bad_line(content, problem):
    [bad] = read(content).bad_lines
    assert problem in bad.message


@pytest.mark.parametrize(
    ("currency", "unit", "written"),
    [
        ("EUR", "In thousands of euros", "€ 4.218,50"),
        ("EUR", "TEUR", "4.218,50 EUR"),
        ("GBP", "£000", "£4,218.50"),
        ("CAD", "In thousands of Canadian dollars", "$4,218.50"),
        ("KES", "KES '000", "KES 4,218.50"),
    ],
)
def test_a_file_is_read_in_the_report_s_currency_and_refused_in_another(currency, unit, written):
    content = table(f"As of 2026-09-30\n{unit}", RCON2200=written)
    assert read(content, currency).values["RCON2200"].amount == Decimal(4218500)
    with pytest.raises(BadInput):
        read(content, "CHF")


@pytest.mark.parametrize("content", [SDF, TABLE, XBRL, table(TEXT="No", RCON2200="$5")], ids=lambda each: each[:9])
def test_dollars_are_refused_for_a_report_in_euros(content):
    with pytest.raises(BadInput, match="in euros"):
        read(content, "EUR")


def test_a_number_format_counts_only_if_it_shows_another_currency():
    assert filed(in_cells([4218], ["#,##0 [$€-407]"]), "EUR") == {"RCON2200": "4218000"}
    assert filed(in_cells([4218], ["[$-407]#,##0"]), "EUR") == {"RCON2200": "4218000"}
    with pytest.raises(AmbiguousFile, match="the report is in euros"):
        read(in_cells([4218], ['"$"#,##0']), "EUR")


@pytest.mark.parametrize(
    ("decimals", "fraction", "percent"), [(4, "0.1200", "12.00"), (6, "0.120000", "12.0000"), (0, "0.12", "12")]
)
def test_a_ratio_in_xbrl_has_the_decimals_that_it_claims(decimals, fraction, percent):
    facts = (fact(code, "0.12", unit="PURE").replace('"0"', f'"{decimals}"') for code in ("FRACTION", "PERCENT"))
    assert filed(xbrl(*facts)) == {"FRACTION": fraction, "PERCENT": percent}
