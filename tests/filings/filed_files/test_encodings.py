import pytest

from tieout_engine.errors import BadInput
from tieout_engine.formats.encodings import UnclearEncoding, decode

WESTERN = ["Müller", "José Peña", "£1,200", "Zoë", "à", "1\xa0204", "it’s “groß“", "SOCIÉTÉ GÉNÉRALE"]
WESTERN += ["€5", "5 €", "£million", "Søren" + ",£5" * 50, "Held–to–maturity", "Loans—net", "Total†", "§ 12 Visa®"]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in WESTERN),
        *(("Müller 山", encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32")),
        ("Петров Сергей", "cp1251"),
        ("Παπαδόπουλος", "cp1253"),
        ("株式会社 髙橋", "cp932"),
        ("中国银行", "gbk"),
        ("김민수", "cp949"),
    ],
)
def test_text_is_the_same_however_it_was_saved(name, encoding):
    text = "id,name\n" + "1,Smith\n" * 20_000 + f"2,{name}\n"
    assert decode(text.encode(encoding)) == text


@pytest.mark.parametrize("mark", [b"", b"\xef\xbb\xbf"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_stray_byte_in_utf8_is_named_and_garbles_nothing(mark, end):
    with pytest.raises(BadInput, match="Line 2 is not text in UTF-8"):
        decode(mark + f"name{end}".encode() + b"\xe9" + f"{end}Müller".encode())


def test_a_declared_encoding_wins_over_all_but_a_byte_order_mark():
    assert decode("Doğan".encode("cp1254"), "Windows-1254") == "Doğan"
    assert decode("Doğan".encode("utf-8-sig"), "Windows-1254") == "Doğan"


@pytest.mark.parametrize("name", ["klingon", "base64", "unicode_escape", "idna", "undefined", "a\x00"])
def test_what_is_no_character_set_cannot_be_declared(name):
    with pytest.raises(BadInput, match="not a known encoding"):
        decode(b"a", name)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        (
            "cp1250",
            "Łukasz Wiśniewski,Kraków\nMałgorzata Dąbrowska,Łódź\nPaweł Zieliński,Gdańsk\nEwa Bożek,Częstochowa",
        ),
        ("cp1250", "Jiří Dvořák,Plzeň\nŠárka Černá,Třebíč"),
        ("cp1254", "Ayşe Yılmaz,İstanbul\nMehmet Doğan,Şanlıurfa\nÇağla Işık,Muğla"),  # noqa: RUF001
        ("cp1252", "Hélène Côte,Besançon\nBenoît Noël,Genève\nJosé Peña,São Paulo\nJörg Müller,£ and €"),
    ],
)
def test_a_latin_code_page_is_told_by_its_letters(encoding, names):
    assert decode(f"name,city\n{names}\n".encode(encoding)) == f"name,city\n{names}\n"


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "mac-roman") for name in ("Müller", "André", "Jörg", "García", "Peña", "O’Brien", "€5")),
        *((name, "cp850") for name in ("Müller", "André", "Jörg", "João", "Peña", "£100")),
        *((name, "cp1250") for name in ("Dvořák", "Łukasz", "Wałęsa")),
        ("Müller" + ",£5" * 50, "mac-roman"),
        ("Hélène Côte,Besançon,Benoît Noël,Jörg Müller", "mac-roman"),
        ("Tromsø", "cp1252"),
        ("Doğan", "cp1254"),
        ("王洁", "gbk"),
    ],
)
def test_an_unclear_code_page_is_asked_about_until_it_is_declared(name, encoding):
    text = f"id,name\r1,Smith\r2,{name}\r"
    with pytest.raises(UnclearEncoding, match="Line 3 is not UTF-8"):
        decode(text.encode(encoding))
    assert decode(text.encode(encoding), encoding) == text
