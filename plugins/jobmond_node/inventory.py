"""Which NVIDIA cards the node should have. nvidia-smi cannot tell: it leaves out a lost one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable

from jobmond_node.procfs import read_text

BUS = r"[0-9a-f]{4}:[0-9a-f]{2}:[0-9a-f]{2}\.[0-7]"  # a card's address, as the kernel writes it
NVIDIA = "0x10de"
DISPLAY_CLASS = "0x03"  # NVIDIA also makes sound devices, switches and bridges
FOR_GUESTS = ("vfio-pci", "pci-stub", "pciback")  # drivers that keep a card for a virtual machine


class Inventory:
    """A card stays in it once it has been seen, since a lost one may also leave the PCI bus."""

    def __init__(self, proc_root: str, pci_root: str) -> None:
        self._of_driver = f"{proc_root}/driver/nvidia/gpus"
        self._pci_root = pci_root
        self._buses: set[str] | None = None

    def buses(self, seen: Iterable[str] = ()) -> set[str]:
        """Asks nothing of the driver itself, and so cannot hang with it."""
        if self._buses is None:
            self._buses = set(filter(self._is_card, _buses_in(self._pci_root)))
        named = [name for name in seen if re.fullmatch(BUS, name)]
        self._buses = self._buses.union(named, _buses_in(self._of_driver))
        return {bus for bus in self._buses if not self._is_for_guests(bus)}

    def is_excluded(self, bus: str) -> bool:
        """By the site, through the driver's NVreg_ExcludedGpus. This read may hang."""
        information = read_text(f"{self._of_driver}/{bus}/information") or ""
        return bool(re.search(r"(?m)^GPU Excluded:\s+Yes", information))

    def _is_card(self, bus: str) -> bool:
        folder = f"{self._pci_root}/{bus}"
        return (
            (read_text(f"{folder}/vendor") or "").startswith(NVIDIA)
            and (read_text(f"{folder}/class") or "").startswith(DISPLAY_CLASS)
            and not os.path.lexists(f"{folder}/physfn")  # a virtual part of another card
        )

    def _is_for_guests(self, bus: str) -> bool:
        return os.path.basename(os.path.realpath(f"{self._pci_root}/{bus}/driver")) in FOR_GUESTS


def _buses_in(folder: str) -> list[str]:
    try:
        return [name for name in os.listdir(folder) if re.fullmatch(BUS, name)]
    except OSError:
        return []
