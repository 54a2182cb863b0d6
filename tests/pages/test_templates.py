"""Templates keep to the order that import-linter holds the packages to, and show lists of records in one way."""

import re
import tomllib
from pathlib import Path

from django.template.backends.django import get_installed_libraries
from django.template.loader import render_to_string

from lineage_app.core.web.listings import Column, Listing

ROOT = Path(__file__).parents[2]
_CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
# A package may use itself and those after it.
LAYERS = [each for each in _CONTRACTS[0]["layers"] if "." in each]
# A folder of templates has the name of its package, or of one of these apps.
PACKAGE_OF_APP = {
    "web": "core",
    "backfill": "ingest",
    "gaps": "ingest",
    "items": "proofs",
    "reconciliations": "proofs",
    "replays": "proofs",
    "operations": "config",
    "filed_files": "filings",
    "ledger": "filings",
    "edits": "filings",
    "corrections": "changes",
    "integrity": "evidence",
    "retention": "evidence",
}
TEMPLATES = {path.relative_to(ROOT / "templates").as_posix(): path for path in (ROOT / "templates").rglob("*.html")}


def modules_of(package):
    return ROOT.joinpath(*package.split(".")).rglob("*.py")


def package_of(template):
    folder = template.split("/")[0] if "/" in template else "web"
    return {each.split(".")[1]: each for each in LAYERS}[PACKAGE_OF_APP.get(folder, folder)]


def uses_in(path):
    """Yields each template and library of tags that a file names, with its package."""
    text = path.read_text()
    for name in re.findall(r"""["']([\w/]+\.html)["']""", text):
        if name in TEMPLATES:
            yield name, package_of(name)
    for libraries in re.findall(r"{% load (.*?) %}", text):
        for library in libraries.split(" from ")[-1].split():
            module = get_installed_libraries()[library]
            yield from ((library, each) for each in LAYERS if module.startswith(f"{each}."))


def test_no_template_or_module_uses_the_templates_or_tags_of_a_package_that_it_may_not_import():
    files = {path: package_of(name) for name, path in TEMPLATES.items()}
    files |= {path: package for package in LAYERS for path in modules_of(package)}
    uses = [(path, own, name, other) for path, own in files.items() for name, other in uses_in(path)]
    assert (TEMPLATES["pages/filing.html"], "reviews.pages", "corrections", "reviews.changes") in uses
    assert not [f"{path} uses {name}" for path, own, name, other in uses if LAYERS.index(other) < LAYERS.index(own)]


def test_only_what_is_not_a_list_of_records_has_a_table_of_its_own():
    forms = {"corrections/sources.html", "filings/edit_report.html", "filings/edit_values.html"}
    comparisons = {"changes/change.html", "reconciliations/reconciliation.html", "ledger/line_tie.html"}
    with_tables = {name for name, path in TEMPLATES.items() if "<table" in path.read_text()}
    on_pages = {name for name in with_tables if not name.startswith(("evidence/workpaper", "evidence/binder"))}
    grids = {"pages/form/table.html", "workbooks/grid.html"}
    assert on_pages == {"web/table.html", "pages/line/bridge.html", *grids, *forms, *comparisons}


def test_a_listing_without_controls_shows_every_row_whole_whatever_the_address_asks(rf):
    request = rf.get("/", {"rows-filter": "nothing", "rows-sort": "-1", "rows-page": "2", "rows-export": "csv"})
    rows = [f"<{number}>{'x' * 400}" for number in range(60)]
    listing = Listing(request, "rows", "Rows", rows, [Column("Text", str)], has_controls=False)
    page = render_to_string("web/listing.html", {"listing": listing})
    assert re.findall(r"&lt;(\d+)&gt;x{400}", page) == list(map(str, range(60)))
    assert (listing.export(), "<form" in page, "<a " in page) == (None, False, False)
