import pytest

LINE = {"code": "L1", "title": "Deposits", "dataset": {"namespace": "warehouse", "name": "report"}, "column": "value"}


@pytest.fixture
def file_for(people):
    def file_for(*entities):
        for entity in entities:
            filing = {"entity": entity, "period": "2026-09-30", "rounding": "1", "values": {"L1": "1"}}
            people.preparer.api("POST", "/reports/form/filings", filing)

    people.preparer.api("PUT", "/reports/form", {"title": "Form", "lines": [LINE]})
    return file_for


def page(people, address):
    found = people.auditor.get(address.rpartition("/api/v1")[2])
    return "".join(filing["entity"] for filing in found["results"]), found["previous"], found["next"]


def test_a_list_is_paged_by_limit_and_offset_and_a_new_record_does_not_shift_the_next_page(people, file_for):
    file_for(*"abcdef")
    assert page(people, "/filings") == ("fedcba", None, None)
    assert page(people, f"/filings?offset={2**60}")[0] == ""
    first, _, second_page = page(people, "/filings?limit=2&offset=1")
    file_for("g")
    second, first_page, third_page = page(people, second_page)
    third, _, end = page(people, third_page)
    assert (first, second, third, end) == ("ed", "cb", "a", None)
    assert page(people, first_page)[0] == first


@pytest.mark.parametrize("query", ["limit=0", "limit=1001", "offset=-1", "offset=many"])
def test_a_bad_page_is_refused_by_parameter(people, query):
    [error] = people.auditor.api("GET", f"/filings?{query}", expect=400).json()["errors"]
    assert error["field"] == query.partition("=")[0]
