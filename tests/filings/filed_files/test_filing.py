import re
from hashlib import sha256

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from lineage_app.journal.models import Entry
from lineage_app.snapshots import store
from reviews.filings.models import Filing
from tests.filings.filed_files.files import CODES, SDF, TABLE, XBRL

PAGE = "/reports/rc/upload-filing"
API = "/reports/rc/filed-files"


@pytest.fixture(autouse=True)
def report(people):
    cell = {"dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}
    lines = [{"code": code, "title": code, **cell} for code in CODES]
    people.preparer.api("PUT", "/reports/rc", {"title": "RC", "lines": lines})


def send(people, content, **fields):
    file = SimpleUploadedFile("<b>q3.csv", content.encode())
    return people.preparer.browser.post(PAGE, {"file": file, "entity": "bank", **fields})


def digest_in(response):
    return re.search(r'name="confirm" value="(\w+)"', response.text)[1]


def test_a_preview_saves_nothing_and_confirming_keeps_the_bytes(people, settings):
    entries = Entry.objects.count()
    preview = send(people, TABLE)
    assert "4,218,000.00" in preview.text
    assert (Entry.objects.count(), list(settings.TIEOUT_HOME.iterdir())) == (entries, [])

    address = send(people, TABLE, confirm=digest_in(preview)).url
    filing = Filing.objects.get()
    assert (filing.rounding, [line.filed for line in filing.lines.all()]) == (1000, [1204218000, 4218000, -35000])
    page = people.auditor.page(address)
    assert (sha256(TABLE.encode()).hexdigest() in page, "&lt;b&gt;q3.csv" in page) == (True, True)
    assert people.auditor.page(f"{address}/file") == TABLE
    assert "Filed file kept" in people.auditor.page(f"/history/filing/{filing.pk}")


def test_what_is_confirmed_has_to_be_what_was_previewed(people):
    assert (
        "changed after the preview" in send(people, TABLE, unit="dollars", confirm=digest_in(send(people, TABLE))).text
    )
    people.preparer.api("POST", f"{API}?name=a.xml&digest=0", XBRL.encode(), expect=409)
    assert not Filing.objects.exists()


def test_a_preview_does_not_say_that_it_replaces_a_discarded_draft(people):
    address = send(people, TABLE, confirm=digest_in(send(people, TABLE))).url
    assert "It replaces" in send(people, TABLE).text
    people.preparer.api("POST", f"{address}/discard", {"reason": "The wrong file"})
    assert "It replaces" not in send(people, TABLE).text


def test_doubts_come_back_under_the_options_that_settle_them(people):
    content = 'Code,Value\nRCON2200,"4,218"'
    assert set(send(people, content).context["form"].errors) == {"period", "unit", "decimal_mark"}
    refusal = people.preparer.api("POST", f"{API}/preview", content.encode(), expect=400).json()
    assert {each["field"] for each in refusal["errors"]} == {"period", "unit", "decimal_mark"}
    options = "period=2026-09-30&unit=thousands&decimal_mark=point"
    people.preparer.api("POST", f"{API}/preview?{options}", content.encode(), expect=400)
    preview = people.preparer.api("POST", f"{API}/preview?{options}&entity=bank", content.encode()).json()
    value = {"amount": "4218000.00", "line": 2, "written": "4,218", "sheet": "", "is_count": False}
    assert preview["values"] == {"RCON2200": value | {"filed": "4218000.00", "kind": "amount"}}


def test_bad_lines_are_skipped_only_by_agreement_and_stay_on_record(people):
    content = SDF.replace("-35", "CONF").encode()
    refusal = people.preparer.api("POST", f"{API}?name=q3.sdf", content, expect=400).json()
    assert refusal["errors"][0]["field"] == "skip_bad_lines"
    created = people.preparer.api("POST", f"{API}?name=q3.sdf&skip_bad_lines=true&period=2026-09-30", content).json()
    file = people.auditor.get(f"/filings/{created['id']}/file")
    assert (file["format"], file["options"], file["bad_lines"][0]["line"]) == ("SDF", {"period": "2026-09-30"}, 5)
    assert [(each.entity, each.blank_codes) for each in Filing.objects.all()] == [("77001", ["RCON3123"])]


def test_bytes_that_have_changed_in_the_store_are_not_served(people):
    path = f"/filings/{people.preparer.api('POST', f'{API}?name=q3.xml', XBRL.encode()).json()['id']}/file"
    kept = store.path_of(people.auditor.get(path)["stored_as"])
    kept.chmod(0o600)
    kept.write_text("other")
    assert "no longer has its hash" in people.auditor.api("GET", f"{path}/content", expect=409).json()["detail"]


def file(people, content, options, expect=201):
    reply = people.preparer.api("POST", f"{API}?name=q3&{options}", content.encode(), expect=expect).json()
    return Filing.objects.get(pk=reply["id"]).entity if expect == 201 else reply["errors"][0]["field"]


def test_the_form_does_not_choose_an_entity(people):
    file(people, TABLE, "entity=bank_001")
    assert people.preparer.browser.get(PAGE).context["form"]["entity"].value() is None


def test_a_file_that_names_another_entity_is_refused(people):
    theirs = f"Entity: bank_002\n{TABLE}"
    assert file(people, theirs, "entity=bank_001", 400) == "filer"
    assert file(people, theirs, "") == "bank_002"
    assert file(people, theirs, "entity=bank_001&filer=bank_002", 400) == "entity"
    assert file(people, f"Call report of BANK_002\n{TABLE}", "entity=bank_001", 400) == "entity"
    assert Filing.objects.count() == 1


def test_a_filer_s_other_name_is_confirmed_once(people):
    content = f"Bank: Thousand Oaks\n{TABLE}"
    assert file(people, content, "entity=bank_001&filer=Thousand Oaks") == "bank_001"
    assert file(people, content, "entity=bank_001") == file(people, content, "") == "bank_001"


def test_a_regulator_s_number_stays_with_the_entity_that_it_was_filed_under(people):
    assert file(people, SDF, "entity=bank_001") == file(people, XBRL, "") == "bank_001"
    assert file(people, SDF, "entity=bank_002", 400) == "filer"
    assert file(people, SDF.replace("77001", "88002"), "entity=bank_001", 400) == "filer"
    bulk = "IDRSSD\tRCON2200\n88002\t1\n77001\t2"
    assert file(people, bulk, "entity=bank_001&period=2026-09-30&unit=thousands") == "bank_001"
    assert Filing.objects.latest("pk").lines.numbers().get().filed == 2000


def test_a_line_whose_caption_is_a_count_s_has_no_unit(people):
    line = {
        "code": "RCON2200",
        "title": "Number of accounts",
        "dataset": {"namespace": "w", "name": "r"},
        "column": "v",
    }
    people.preparer.api("PUT", "/reports/rc", {"title": "RC", "lines": [line]})
    for content in (SDF, XBRL.replace('"USD" decimals="0">4218000', '"PURE" decimals="0">4218')):
        file(people, content, "")
        assert Filing.objects.latest("pk").lines.numbers().get().filed == 4218
