"""What the jobs page shows, as the tests read it."""

from urllib.parse import parse_qsl, urlsplit

MARKUP = "<img src=x onerror=\"document.title='run'\">&amp;é"
ROWS = ".jobs tbody tr"


def column(page, name):
    return page.texts(f"td[data-column={name}]")


def ids(page):
    return page.texts(".jobs a.job")


def cells(page, table):
    return page.each(f"{table} tbody tr", "[...e.cells].map(cell => cell.textContent)")


def facts(page):
    return dict(page.each("dt", "[e.textContent, e.nextSibling.textContent]"))


def query(page):
    return dict(parse_qsl(urlsplit(page.run("return location.href")).query))
