"""Sphinx's settings for `make docs`. The site is the README, the pages in docs/ and a page for each public name.

The Markdown holds nothing that is particular to Sphinx, so that it reads well in the repository. The tables of contents
are added here, while the site is built.
"""

import inspect
import re
import shutil
import sys
from pathlib import Path

import elsewise as ew

DOCS = Path(__file__).resolve().parent
ROOT = DOCS.parent
GENERATED = DOCS / "reference"
sys.path.insert(0, str(DOCS))

from _public import members, modules, names  # noqa: E402

project = "elsewise"
release = ew.__version__
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/**"]
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.autosummary", "sphinx.ext.napoleon"]
myst_heading_anchors = 4
default_role = "literal"
highlight_language = "text"
autodoc_typehints = "none"  # The docstrings give the types, in the user's terms.
autosummary_generate = False
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"
html_theme = "furo"
html_title = f"elsewise {release}"
html_show_copyright = False
html_copy_source = False
html_static_path = ["_static"]
html_css_files = ["site.css"]
html_show_search_summary = False  # A site that is opened from disk may not fetch its other pages.


def toctree(pages, caption):
    return "\n".join(["", "```{toctree}", ":hidden:", f":caption: {caption}", *pages, "```", ""])


def manual():
    """The site's contents: each line of the README's table is a part, with the pages that it links to."""
    table = (ROOT / "README.md").read_text(encoding="utf-8").partition("\n## The manual\n")[2]
    parts = re.findall(r"^\| (\w+) \| (\[.*)", table, re.MULTILINE)
    return "".join(toctree(re.findall(r"\]\(([^)]+)\)", links), caption) for caption, links in parts)


def summary(module):
    """A table of the module's public names, each of which leads to its page."""
    lines = [f".. currentmodule:: {module.__name__}", "", ".. autosummary::", "   :nosignatures:"]
    lines += ["   :toctree: reference", "", *(f"   {name}" for name in names(module))]
    return "\n".join(["", f"## {module.__name__}", "", inspect.getdoc(module), "", "```{eval-rst}", *lines, "```", ""])


def add_contents(app, page, source):
    if page == root_doc:
        source[0] += manual()
    elif page == "docs/reference":
        source[0] += "".join(map(summary, modules()))


def write_reference(app):
    shutil.rmtree(GENERATED, ignore_errors=True)
    GENERATED.mkdir()
    for module in modules():
        for name, thing in names(module).items():
            title = f"{module.__name__}.{name}".removeprefix("elsewise.")
            lines = [title, "=" * len(title), "", f".. currentmodule:: {module.__name__}", ""]
            lines.append(f".. auto{'class' if inspect.isclass(thing) else 'function'}:: {name}")
            if inspect.isclass(thing) and members(thing):
                lines.append(f"   :members: {', '.join(members(thing))}")
            (GENERATED / f"{module.__name__}.{name}.rst").write_text("\n".join(lines) + "\n", encoding="utf-8")


def finish(app, error):
    shutil.rmtree(GENERATED)
    if error is None:
        shutil.copy(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app):
    app.connect("builder-inited", write_reference)
    app.connect("source-read", add_contents)
    app.connect("build-finished", finish)
