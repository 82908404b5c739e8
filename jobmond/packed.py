"""A list that holds a great many items in a small part of their usual memory."""

from __future__ import annotations

import marshal
import pickle
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Callable, TypeVar

Item = TypeVar("Item")
MOST_PLAIN = 2000  # items that stay as they are, so that a short list costs no time
BLOCK = 16  # items that are compressed together; more would slow a sorted list down


class Packed(Sequence[Item]):
    """Past the first items, each reading makes a new copy, so nothing may go by their identity."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._plain: list[Item] = []
        self._blocks: list[bytes] = []
        self._unfinished: list[bytes] = []  # the next block
        self._opened: tuple[int, list[bytes]] = -1, []  # the block that was read last
        self._order = array("I")
        self.extend(items)

    def extend(self, items: Iterable[Item]) -> None:
        for item in items:
            self._order.append(len(self._order))
            if len(self._plain) < MOST_PLAIN:
                self._plain.append(item)
                continue
            self._unfinished.append(pickle.dumps(self.to_plain_data(item)))
            if len(self._unfinished) == BLOCK:
                self._blocks.append(zlib.compress(marshal.dumps(self._unfinished), 1))
                self._unfinished = []

    def to_plain_data(self, item: Item) -> Any:
        """A subclass can leave out what its items share."""
        return item

    def from_plain_data(self, data: Any) -> Any:
        return data

    def sort(self, *, key: Callable[[Item], Any], reverse: bool = False) -> None:
        keys = [key(self._stored(place)) for place in range(len(self))]
        self._order = array("I", sorted(self._order, key=keys.__getitem__, reverse=reverse))

    def reverse(self) -> None:
        self._order.reverse()

    def __len__(self) -> int:
        return len(self._order)

    def __iter__(self) -> Iterator[Item]:
        return map(self._stored, self._order)

    def __getitem__(self, index: Any) -> Any:
        places = self._order[index]
        return list(map(self._stored, places)) if isinstance(index, slice) else self._stored(places)

    def _stored(self, place: int) -> Item:
        if place < len(self._plain):
            return self._plain[place]
        number, place = divmod(place - len(self._plain), BLOCK)
        if number == len(self._blocks):
            block = self._unfinished
        else:
            if self._opened[0] != number:
                self._opened = number, marshal.loads(zlib.decompress(self._blocks[number]))
            block = self._opened[1]
        item: Item = self.from_plain_data(pickle.loads(block[place]))
        return item
