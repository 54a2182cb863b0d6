"""The manual names only pages, settings and commands that exist, and leaves none out."""

import re
from collections import UserDict
from pathlib import Path

import pytest
from django.core.management import get_commands, load_command_class

from lineage_app.accounts.provider_settings import read_provider
from lineage_app.config.cli import USAGE
from tieout_client.cli import make_parser

ROOT = Path(__file__).parents[1]
README, REFERENCE = ROOT / "README.md", ROOT / "docs/settings.md"
MANUAL = sorted(ROOT.glob("docs/*.md"))
PAGES = [README, ROOT / "CHANGELOG.md", ROOT / "CONTRIBUTING.md", *MANUAL]
BLOCK = re.compile(r"^ *```.*?\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
SPAN = re.compile(r"`([^`]+)`")
SETTING = r"TIEOUT_[A-Z0-9_]*[A-Z0-9]\b"
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def prose(page):
    return BLOCK.sub("", page.read_text())


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!https?://)([^)]+)\)", SPAN.sub("", prose(page)))
    assert [link for link in links if not resolves(link, page)] == []


def test_every_page_is_in_the_readmes_table():
    listed = re.findall(r"^\| \[[^]]+\]\((docs/[^)#]+)\)", README.read_text(), re.MULTILINE)
    assert sorted(ROOT / path for path in listed) == MANUAL


def test_the_architecture_page_names_every_package_and_only_files_that_exist():
    page = (ROOT / "docs/architecture.md").read_text()
    packages = [
        each.parent.name for root in ("client", "lineage_app", "reviews") for each in ROOT.glob(f"{root}/*/__init__.py")
    ]
    assert sorted(re.findall(r"^  (\w+)/ ", page, re.MULTILINE)) == sorted(packages)
    assert [path for path in SPAN.findall(page) if path.endswith(".py") and not (ROOT / path).exists()] == []


def test_the_manual_stays_short():
    assert len(MANUAL) <= 24
    assert sum(len(page.read_text().split()) for page in MANUAL) <= 28_000


def provider_settings():
    """Some of their names are put together in code, so this notes which are asked for."""
    asked = set()

    class Environment(UserDict):
        def get(self, name, default=None):
            asked.add(name)
            return "https://login.example"

    read_provider(Environment())
    return asked


@pytest.fixture(scope="module")
def settings_read():
    sources = [path for folder in ("lineage_app", "reviews", "client") for path in (ROOT / folder).rglob("*.py")]
    in_code = {name for path in sources for name in re.findall(f'"({SETTING})"', path.read_text())}
    in_compose = re.findall(rf"\$\{{({SETTING})", (ROOT / "docker-compose.yml").read_text())
    return {*in_code, *in_compose, *provider_settings()}


def test_the_reference_lists_exactly_the_settings_that_are_read(settings_read):
    assert set(re.findall(SETTING, REFERENCE.read_text())) == settings_read


@each_page
def test_every_setting_shown_is_read(page, settings_read):
    assert set(re.findall(SETTING, page.read_text())) - settings_read == set()


def commands_shown(page):
    """Each one's program, its name and its flags."""
    lines = [line for block in BLOCK.findall(page.read_text()) for line in block.replace("\\\n", " ").splitlines()]
    for line in [*lines, *(" ".join(span.split()) for span in SPAN.findall(prose(page)))]:
        line = re.sub(r"""'[^']*'|"[^"$]*"|#.*""", "", line)
        for program, name, rest in re.findall(r"(?<![\w.-])(tieout|tieout-client) ([a-z][\w-]*)([^|;&>)]*)", line):
            if name == "dbt":  # what follows is dbt's own
                rest = re.split(r" (?:build|run)\b", rest)[0]
            yield program, name, set(FLAG.findall(rest))


@pytest.fixture(scope="module")
def parsers():
    [commands] = (action.choices for action in make_parser()._actions if action.choices)
    found = {("tieout-client", name): parser for name, parser in commands.items()}
    for name, app in get_commands().items():
        found["tieout", name.replace("_", "-")] = load_command_class(app, name).create_parser("tieout", name)
    return found


@each_page
def test_every_command_and_flag_shown_exists(page, parsers):
    for program, name, flags in commands_shown(page):
        assert (program, name) in parsers
        known = {flag for action in parsers[program, name]._actions for flag in action.option_strings}
        assert flags - known == set(), f"{program} {name}"


def test_every_command_is_in_the_reference_and_the_usage(parsers):
    ours = {
        name.replace("_", "-") for name, app in get_commands().items() if app.startswith(("lineage_app", "reviews"))
    }
    assert set(re.findall(r"^  ([a-z-]+) ", USAGE, re.MULTILINE)) == ours | {"migrate"}
    shown = {(program, name) for program, name, _ in commands_shown(REFERENCE)}
    assert {(program, name) for program, name in parsers if name in ours or program == "tieout-client"} <= shown
