"""A bounded memory of what the layers made of recent states and questions."""

from collections import OrderedDict
from collections.abc import Hashable
from threading import Lock

import torch

Memory = dict[Hashable, torch.Tensor]

DEFAULT_CACHE_BYTES = 256 * 2**20


class Cache:
    """Least recently used first out. Keys hold the tokens themselves, so none can collide."""

    def __init__(self, capacity_bytes: int = DEFAULT_CACHE_BYTES) -> None:
        self.capacity_bytes = capacity_bytes
        self.size_bytes = 0
        self._entries: OrderedDict[bytes, tuple[Memory, int]] = OrderedDict()
        self._lock = Lock()

    def get(self, key: bytes) -> Memory | None:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: bytes, memory: Memory) -> None:
        size = len(key) + sum(tensor.nbytes for tensor in memory.values())
        with self._lock:
            if size > self.capacity_bytes or key in self._entries:
                return
            self._entries[key] = memory, size
            self.size_bytes += size
            while self.size_bytes > self.capacity_bytes:
                self.size_bytes -= self._entries.popitem(last=False)[1][1]

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self.size_bytes = 0
