"""Finds each figure that is a link, follows it, and adds up the rows that it leads to."""

import re
import statistics

# It goes from view to view as the Back button does, which spares a request for each.
VISIT = """
    const [urls, done] = arguments;
    const answer = () => new Promise((resolve) => addEventListener('answered', resolve, {once: 1}));
    (async () => {
        const found = [];
        for (const url of urls) {
            history.replaceState(null, '', url);
            dispatchEvent(new Event('popstate'));
            while (document.querySelector('[aria-busy]')) await answer();
            found.push(read());
        }
        return found;
    })().then(done, (error) => done(String(error)));
"""
# The links whose text has a number. Ids, names, buttons and "3 more" are no figures.
FIGURES = r"""
    const heading = (link) => {
        const cell = link.closest('td');
        const above = cell?.closest('table').tHead.rows[0].cells;
        if (cell) return `${above[0].firstChild.textContent}/${above[cell.cellIndex].textContent}`;
        return link.closest('.tile')?.querySelector('.label').textContent ?? '';
    };
    return [...document.querySelectorAll('main a[href^="?"]:not(.job, .node, .button, .more)')]
        .filter((link) => /(^|[\s(])\d/.test(link.textContent) && !/[?&]job=/.test(link.href))
        .map((link) => [heading(link), link.textContent, link.href]);
"""
ROWS_OF_EVERY_PAGE = """
    const rows = [];
    for (;;) {
        for (const row of document.querySelector('table.list').tBodies[0].rows) {
            const cells = [...row.cells].map((cell) => [cell.dataset.column, cell.textContent]);
            rows.push(Object.fromEntries(cells));
        }
        const next = document.querySelector('.pages a:last-child[href]');
        if (!next) return rows;
        next.click();
    }
"""
AT_ONCE = 20  # views; a script may take 30 s
SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
BYTES = {"B": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "TiB": 2**40}


def number(text):
    """The first that is no part of a name."""
    return float(re.search(r"(?<![\w.])\d[\d,.]*", text)[0].replace(",", ""))


def tasks(row):
    return number(row["id"].partition("\N{MULTIPLICATION SIGN}")[2] or "1")


def jobs(text, rows):
    return number(text) == sum(map(tasks, rows))


def summed(column):
    return lambda text, rows: number(text) == sum(tasks(row) * number(row[column]) for row in rows)


def gpus(text, rows):
    return summed("gpus")(text, rows) and all(number(row["gpus"]) for row in rows)


def free_cores(text, rows):
    def free(row):
        used, cores = map(number, row["use"].split(" of "))
        withheld = re.search(r"(\d+) cores? ", row.get("note", ""))
        return cores - used - (int(withheld[1]) if withheld else 0)

    return number(text) == sum(map(free, rows)) and all(map(free, rows))


def free_memory(text, rows):
    def size(shown):
        return number(shown) * BYTES[shown.split()[1]]

    return abs(size(text) - sum(size(row["memory"]) for row in rows)) <= 0.05 * size(text)


def median_wait(text, rows):
    def seconds(shown):
        return sum(int(part[:-1]) * SECONDS[part[-1]] for part in shown.split())

    waits = [seconds(row["waited"]) for row in rows for _ in range(int(tasks(row)))]
    return abs(seconds(text) - statistics.median(waits or [0])) <= 60


def named_nodes(text, rows):
    """An alert's sentence."""
    counted = re.search(r"(\d+) (?:of \d+ )?nodes?\b", text)
    if counted and int(counted[1]) > 1:
        return len(rows) == int(counted[1])
    return rows and all(row["id"] in text for row in rows)


# By a pattern for a figure's heading and text, whether the rows come to it. The first one holds.
CHECKS = {
    r"^Queue/Free": free_cores,
    r"^Queue/Mem": free_memory,
    r"^GPU": gpus,
    r"wasteful$": jobs,
    r"[Cc]ores[^:]*:": summed("cores"),
    r"^Median wait": median_wait,
    r"Jobs|Most waiting|^Nodes down|/Failed|managers?$|can never start\.$": jobs,
    r"^: ": named_nodes,
}


def visited(page, urls, reading):
    script, found = f"const read = () => {{{reading}}};{VISIT}", []
    for first in range(0, len(urls), AT_ONCE):
        some = page.call("/execute/async", script=script, args=[urls[first : first + AT_ONCE]])
        assert isinstance(some, list), some
        found += some
    return found


def wrong_figures(page, urls):
    """Those that lead to other rows than they count, and the kinds of figure that were found."""
    page.open(f"{urls[0]}&refresh=3600", "main")
    figures = {tuple(figure) for some in visited(page, urls, FIGURES) for figure in some}
    targets = sorted({href for _, _, href in figures})
    wrong, listed = [], dict(zip(targets, visited(page, targets, ROWS_OF_EVERY_PAGE)))
    for heading, text, href in sorted(figures):
        shown = f"{heading}: {text}"
        check = next((CHECKS[pattern] for pattern in CHECKS if re.search(pattern, shown)), None)
        if not (check and check(text, listed[href])):
            wrong.append((shown, href, [row["id"] for row in listed[href]]))
    return wrong, {heading for heading, _, _ in figures}
