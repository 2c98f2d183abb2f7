import csv
import io
import re
import unicodedata
from collections import Counter, defaultdict
from decimal import Decimal

COLUMNS = {
    "month": (r"\d{4}-\d\d", "2026-01"),
    "region": (r".+", "North"),
    "amount": (r"-?\d+(\.\d\d?)?", "1200.50"),
}


def read(sales):
    delimiter = max(",;\t", key=sales.partition("\n")[0].count)
    rows = csv.reader(io.StringIO(sales, newline=""), delimiter=delimiter, skipinitialspace=True)
    header = [name.strip().lower() for name in next(rows, [])]
    if not set(COLUMNS) <= set(header):
        raise ValueError(f"line 1 must name the columns {', '.join(COLUMNS)}")
    for cells in rows:
        row = dict(zip(header, (cell.strip() for cell in cells)))
        if not any(row.values()):
            continue
        for name, (pattern, example) in COLUMNS.items():
            if not re.fullmatch(pattern, row.get(name, "")):
                raise ValueError(
                    f"line {rows.line_num}: write the {name} {row.get(name, '')!r} like {example}"
                )
        yield row["month"], row["region"], Decimal(row["amount"])


def folded(name):
    """North, NORTH and North. are one region."""
    return "".join(
        c for c in unicodedata.normalize("NFKC", name).casefold() if unicodedata.category(c)[0] not in "PZC"
    )


def total(sales):
    rows = list(read(sales))
    if not rows:
        raise ValueError("there are no sales below line 1")
    usual = {}
    for spelling, _ in Counter(region for _, region, _ in rows).most_common():
        usual.setdefault(folded(spelling), spelling)
    by_region = defaultdict(lambda: defaultdict(Decimal))
    for month, region, amount in rows:
        by_region[usual[folded(region)]][month] += amount
    months = sorted({month for sums in by_region.values() for month in sums})

    def describe(sums):
        first, last = sums[months[0]], sums[months[-1]]
        change = float(round(100 * (last - first) / first, 1)) if first else None
        return {"total": float(sum(sums.values())), "change_percent": change}

    return {
        "total": float(sum(sum(sums.values()) for sums in by_region.values())),
        "regions": {region: describe(sums) for region, sums in sorted(by_region.items())},
    }
