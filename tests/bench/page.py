"""Writing a row's figures into its table in the manual."""

from pathlib import Path

from measure import Figure, require


def _cells(figure: Figure) -> tuple[str, str, str]:
    missed = ", missed" if figure.verdict() == "MISSED" else ""
    return figure.what, f"{figure.shown()} {figure.unit}{missed}", figure.note


def _table(figures: list[Figure]) -> str:
    rows = [_cells(figure) for figure in figures]
    widths = " ".join(f'"{max(column, key=len)}"' for column in zip(*rows, strict=True))
    # In mdoc a lone bar is punctuation, unless it is escaped.
    items = "".join(f".It {' Ta '.join(row)}\n" for row in rows)
    return f".Bl -column {widths}\n{items}".replace(" | ", r" \&| ")


def publish(page: Path, row: str, figures: list[Figure]) -> None:
    """Replaces the list that follows the comment "bench ROW"."""
    require(all(figure.value is not None for figure in figures), f"{row}: a figure is skipped")
    before, mark, rest = page.read_text().partition(f'.\\" bench {row}\n')
    _, end, after = rest.partition(".El\n")
    require(end, f"{page} has no table for {row}")
    page.write_text(before + mark + _table(figures) + end + after)
