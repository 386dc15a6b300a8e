"""Named blocks of numbers, laid end to end in one vector: a model's parameters or its coefficients."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from rjmcmc.arrays import FloatArray
from rjmcmc.models.families.links import IDENTITY, from_link, to_link


@dataclass(frozen=True)
class Block:
    """Numbers that share a name and a prior. The vector holds them on the scale of `link`."""

    name: str
    labels: tuple[str, ...]
    place: slice
    size: int | None  # None for a scalar, whose draws have no axis of their own
    link: int = IDENTITY
    is_group_effect: bool = False


class BlockLayout:
    def __init__(self) -> None:
        self.blocks: dict[str, Block] = {}
        self.count = 0

    def _append(self, block: Block) -> Block:
        self.blocks[block.name], self.count = block, block.place.stop
        return block

    def _next(self, length: int) -> slice:
        return slice(self.count, self.count + length)

    def named(self, vectors: FloatArray) -> dict[str, FloatArray]:
        """Split the last axis among the blocks, on their natural scales. It may lack the last blocks."""
        return {
            name: from_link(block.link, vectors[..., block.place if block.size else block.place.start])
            for name, block in self.blocks.items()
            if block.place.stop <= vectors.shape[-1]
        }

    def joined(self, variables: Mapping[str, FloatArray], count: int) -> FloatArray:
        """Undo `named` for `count` draws, ignoring any padding."""
        vectors = np.empty((count, self.count))
        for name, block in self.blocks.items():
            values = variables[name].reshape(count, -1)[:, : len(block.labels)]
            vectors[:, block.place] = to_link(block.link, values)
        return vectors

    def labelled(
        self, variables: Mapping[str, FloatArray], with_effects: bool = True
    ) -> dict[str, FloatArray]:
        """Give each element its own label, with the many group effects last."""
        return {
            label: variables[block.name][..., j] if block.size else variables[block.name]
            for block in sorted(self.blocks.values(), key=lambda block: block.is_group_effect)
            if with_effects or not block.is_group_effect
            for j, label in enumerate(block.labels)
        }
