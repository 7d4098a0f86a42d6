"""Draws the comparison as an SVG of horizontal bars, one panel a workload."""

ROW, LABEL, BAR, WIDTH = 22, 120, 500, 720


def draw(medians):
    shapes, y = [], 8
    for case, rows in medians.items():
        y += ROW
        shapes.append(f'<text x="8" y="{y}" font-weight="bold">{case}: items a second</text>')
        fastest = max(rows.values())
        for name, rate in sorted(rows.items(), key=lambda row: -row[1]):
            y += ROW
            shapes += _bar(name, rate, BAR * rate / fastest, y)
        y += ROW // 2
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + 8}" font-family="sans-serif" '
        f'font-size="13">\n<rect width="100%" height="100%" fill="white"/>\n' + "\n".join(shapes) + "\n</svg>\n"
    )


def _bar(name, rate, length, y):
    colour = "#1f6feb" if name.startswith("twscrape") else "#9aa4af"
    return [
        f'<text x="{LABEL - 8}" y="{y}" text-anchor="end">{name}</text>',
        f'<rect x="{LABEL}" y="{y - 13}" width="{length:.1f}" height="17" fill="{colour}"/>',
        f'<text x="{LABEL + length + 6:.1f}" y="{y}">{rate:,.0f}</text>',
    ]
