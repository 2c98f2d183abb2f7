import csv
import io


def check(sales):
    delimiter = max(",;\t", key=sales.partition("\n")[0].count)
    rows = csv.reader(io.StringIO(sales, newline=""), delimiter=delimiter, skipinitialspace=True)
    named = [index for index, name in enumerate(next(rows, [])) if name.strip()]
    seen, count, problems = set(), 0, []
    for cells in rows:
        row = tuple(cells[index].strip() if index < len(cells) else "" for index in named)
        if not any(row):
            continue
        count += 1
        if row in seen:
            problems.append(f"line {rows.line_num} repeats an earlier one")
        elif not all(row):
            problems.append(f"line {rows.line_num} lacks a value")
        seen.add(row)

    sound = 1 - len(problems) / count if count else 0
    return {"output": {"rows": count, "problems": problems}, "confidence": sound}
