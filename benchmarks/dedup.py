"""Annotators built from the fields of McCallum's Cora citation records."""

from pathlib import Path

import pandas as pd

import sbmsim as sbm


def votes(folder: str | Path) -> sbm.Votes:
    """What the fields of `records.csv` say about which records cite the same paper.

    Similar titles, authors and venues, and equal pages, propose links. Among those pairs, two
    different years or first pages speak against. No setting was chosen with the true labels.
    """
    records = pd.read_csv(Path(folder, "records.csv"), dtype=str, keep_default_na=False)
    records = records.set_index("item")
    venue = records.book_title + " " + records.journal + " " + records.institution
    year = (records.year + " " + records.date).str.extract(r"((?:19|20)\d\d)", expand=False)
    first_page = records.pages.str.extract(r"(\d+)", expand=False)
    texts = {"title": records.title, "authors": records.authors, "venue": venue}
    links = [
        sbm.annotate.similar_text(text, 0.7, terms="characters", k=None, name=name)
        for name, text in texts.items()
    ]
    links.append(sbm.annotate.same_key(first_page, name="first page"))
    proposed = sbm.annotate.combine(links)
    against = [
        sbm.annotate.exclusive(year, pairs=proposed, name="other year"),
        sbm.annotate.exclusive(first_page, pairs=proposed, name="other first page"),
    ]
    return sbm.annotate.combine([proposed, *against])
