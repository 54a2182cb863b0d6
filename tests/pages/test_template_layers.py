"""Templates keep to the order that import-linter holds the packages to."""

import re
import tomllib
from pathlib import Path

from django.template.backends.django import get_installed_libraries

ROOT = Path(__file__).parents[2]
_CONTRACTS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
# A package may use itself and those after it.
LAYERS = [each for each in _CONTRACTS[0]["layers"] if "." in each]
TEMPLATES = {path.relative_to(ROOT / "templates").as_posix(): path for path in (ROOT / "templates").rglob("*.html")}


def modules_of(package):
    return ROOT.joinpath(*package.split(".")).rglob("*.py")


def package_of(template):
    """A folder of templates has the name of its package, or of an app in that package."""
    folder = template.split("/")[0] if "/" in template else "web"
    [package] = [
        each for each in LAYERS if each.endswith(f".{folder}") or ROOT.joinpath(*each.split("."), folder).is_dir()
    ]
    return package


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
