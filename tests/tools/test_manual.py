"""The manual's links lead somewhere, and the code that it quotes is the tested example's."""

import re
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
README = ROOT / "README.md"
PAGES = sorted(ROOT.glob("docs/*.md"))


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page: Path) -> list[str]:
    titles = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]


def unindented(code: str) -> str:
    return re.sub(r"(?m)^[ \t]+", "", code)


class Manual(unittest.TestCase):
    def test_no_link_is_dead(self) -> None:
        for page in [*ROOT.glob("*.md"), *PAGES]:
            for name, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", prose(page)):
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    if anchor:
                        self.assertIn(anchor, anchors(target))

    def test_the_readme_lists_every_page(self) -> None:
        listed = re.findall(r"\| \[[\w-]+\]\(docs/([\w.-]+)\) \|", README.read_text())
        self.assertCountEqual(listed, [page.name for page in PAGES])

    def test_the_first_program_is_quoted_exactly(self) -> None:
        source = unindented((ROOT / "examples/hello.c").read_text())
        for page in README, ROOT / "docs/getting-started.md":
            quotes = re.findall(r"(?ms)^```c\n(.*?)^```", page.read_text())
            self.assertTrue(quotes)
            self.assertEqual([quote for quote in quotes if unindented(quote) not in source], [])


if __name__ == "__main__":
    unittest.main()
