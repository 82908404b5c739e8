"""A poll's metrics, whose values are put together only as they are sent.

Most of a job's record is kept from poll to poll. With the time in front of it, and its place in the
queue behind, a second copy of every record would be held for as long as the sending takes.

>>> from jobmond.ganglia.gate import Label
>>> kept = Metric("job_7", "owner=ann", Label("string"))
>>> Drafts([("reported=60 ", kept, " places=1/2")])[0].value
'reported=60 owner=ann places=1/2'
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from jobmond.ganglia.gate import Metric

Draft = tuple[str, Metric, str]  # with what comes before its value, and what after


def finished(metrics: Iterable[Metric]) -> list[Draft]:
    return [("", metric, "") for metric in metrics]


class Drafts(Sequence[Metric]):
    def __init__(self, drafts: list[Draft]) -> None:
        self._drafts = drafts

    def __len__(self) -> int:
        return len(self._drafts)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return Drafts(self._drafts[index])
        return next(iter(Drafts([self._drafts[index]])))

    def __iter__(self) -> Iterator[Metric]:
        make = tuple.__new__  # twice as quick as calling Metric
        for start, metric, end in self._drafts:
            if start:
                name, body, label = metric
                metric = make(Metric, (name, f"{start}{body}{end}", label))
            yield metric

    def turned(self, part: slice) -> Drafts:
        """With the two halves of that part swapped."""
        drafts, half = list(self._drafts), (part.start + part.stop) // 2
        drafts[part] = drafts[half : part.stop] + drafts[part.start : half]
        return Drafts(drafts)
