from lineage_app.graph.models import Column


def test_a_wide_column_trace_is_folded_into_datasets_that_open(desk, people, monkeypatch):
    monkeypatch.setattr("reviews.pages.columns.FOLDED_ABOVE", 0)
    desk.ready_line()
    address = Column.objects.filter(dataset__name="report", name="value").get().get_absolute_url()
    folded = people.auditor.browser.get(f"{address}?depth=3&reached-page=2").context
    assert (folded["reached"].caption, folded["unfolded"]) == ("Upstream datasets", "?depth=3&unfold=all")
    first = folded["reached"].rows[0]
    opened = people.auditor.browser.get(f"{address}?depth=3&unfold={first[0].pk}").context
    assert (opened["reached"].rows, opened["folded"]) == (first, "?depth=3")
    assert {row.dataset for row in first} == {"entries"}
