"""The code in the README and the manual."""

import re

from . import ROOT

PAGES = ["README.md", *sorted(f"docs/{page.name}" for page in ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", (ROOT / page).read_text())


def block(page, language, containing=""):
    (found,) = (text for text in blocks(page, language) if containing in text)
    return found


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]
