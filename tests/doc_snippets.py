import re
from pathlib import Path

TOP = Path(__file__).parents[1]


def snippets(page):
    """The code blocks of a page under docs/, by their titles. Every one must have a title."""
    blocks = re.findall(r'^```\w+(?: title="(.*?)")?\n(.*?)^```$', (TOP / "docs" / page).read_text(), re.M | re.S)
    assert all(title for title, _ in blocks)
    return dict(blocks)
