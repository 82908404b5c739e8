"""A graph as rrdtool draws it for the real frontend."""

import html
import re
import subprocess

from tests.support import eventually
from tests.web import sites


def drawn(site, report, since, more):
    """rrdtool draws nothing in the moment when gmetad has locked one of the files."""
    url = f"{site.url}/graph.php?c=lab&g=jobmond_{report}_report&cs={int(since)}&{more}"
    return eventually(lambda: sites.get(url)[1], 20).decode(errors="replace")


def legend(site, report, since, heading="Max"):
    """One column, by label. A figure with a prefix such as `m` is no number, and raises."""
    text = drawn(site, report, since, "verbose=1")
    assert "PNG" in text
    words = list(filter(None, re.findall(r'legend\[\d+\] = " *(.*?) *"', text)))
    assert words[1:4] == ["Last", "Avg", "Max"]
    return dict(zip(words[4::4], map(float, words[4 + words.index(heading) :: 4])))


def fills(site, report, since):
    """The colours of the picture's areas."""
    return set(
        re.findall(r'fill[:=]"?(rgb\(.*?\))', drawn(site, report, since, "image_format=svg"))
    )


def axis(site, report, since):
    """The labels of the vertical axis, from the same command with a PDF for its picture."""
    command = html.unescape(re.sub("<.*?>", "", drawn(site, report, since, "debug=3")))
    as_text = f"{command} --imgformat PDF --no-legend --x-grid none | pdftotext -raw - - 2>&-"
    text = eventually(lambda: subprocess.run(as_text, shell=True, capture_output=True).stdout)
    return re.findall(r"^\d.*", text.decode(), re.MULTILINE)


def column_edges(site, report, since, size):
    """Where the legend's figures begin, in pixels."""
    text = drawn(site, report, since, f"z={size}&verbose=1")
    return set(re.findall(r'legend\[\d+\] = " *[\d.]+ *"\ncoords\[\d+\] = "(\d+)', text))
