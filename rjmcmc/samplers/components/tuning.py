"""What the pilots learn about a user's components: as it is archived, and as compiled code reads it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from rjmcmc.arrays import BoolArray, FloatArray, IntArray
from rjmcmc.errors import require
from rjmcmc.models.components.layout import Layout
from rjmcmc.models.priors.transforms import ANGLE, angles
from rjmcmc.samplers.components.compensation import ELEMENT
from rjmcmc.samplers.components.state import CELL, ComponentsMoves, PartProposals, WholeProposals, Z
from rjmcmc.samplers.components.steps import CHANGES
from rjmcmc.samplers.kernels.step_grid import even_step_chances
from rjmcmc.samplers.proposal.laplace import Mode
from rjmcmc.samplers.proposal.t_mixture import TMixture, pack
from rjmcmc.samplers.sampler import destinations

TRIES, PART_MOVES, MOST_MODE_JUMPS = 10, 4, 2  # in a sweep
_PRECISE_JOINT_WALKS = 6


class Whole(NamedTuple):
    """An approximation to the posterior in one cell, with each kind sorted by its key column."""

    proposal: TMixture
    mode: FloatArray
    axes: FloatArray  # (parameter, column): in a component's rows, one sd of it at the mode, given all else

    @classmethod
    def at(cls, layout: Layout, cell: int, proposal: TMixture, mode: Mode) -> "Whole":
        axes = np.zeros((len(mode.centre), max(kind.width for kind in layout.kinds)))
        for a, kind in enumerate(layout.kinds):
            # A block of the precision is R'R, so the columns of R's inverse are axes.
            for own in layout.rows(cell, a, np.arange(len(axes))):
                axes[own, : kind.width] = np.linalg.inv(np.linalg.qr(mode.inverse[:, own]).R).T
        return cls(proposal, mode.centre, axes)


def part_angles(layout: Layout, a: int) -> BoolArray | None:
    found = np.array([layout.priors[name].kind == ANGLE for name in layout.kinds[a].columns])
    return found if found.any() else None


@dataclass
class ComponentsTuning:
    layout: Layout
    keys: list[int]
    changes: FloatArray  # these three are as in ComponentsMoves
    columns: FloatArray
    step_chances: FloatArray
    shifts: FloatArray  # as in PartProposals
    log_evidence: FloatArray  # of each cell; rough
    baselines: FloatArray = field(default_factory=lambda: np.zeros((0, 3)))
    precise: bool = False  # whether the data fix some component so closely that plain splits fail
    mode_jumps: int = MOST_MODE_JUMPS
    parts: list[tuple[int, TMixture]] = field(default_factory=list)  # each with its kind
    part_places: IntArray = field(default_factory=lambda: np.zeros(0, dtype=np.int64))
    wholes: dict[int, Whole] = field(default_factory=dict)
    ladders: FloatArray = field(
        default_factory=lambda: np.zeros(0)
    )  # (pilot, rung, position) where they ended

    @classmethod
    def first(cls, layout: Layout, keys: list[int]) -> "ComponentsTuning":
        columns = np.concatenate([np.arange(1.0, kind.width + 1) for kind in layout.kinds])
        changes = np.cumsum([change.first_chance for change in CHANGES])
        shifts = np.tile([0.0, 1.0], (*layout.counts.shape, layout.shared.count, 1))
        grids, none = even_step_chances(layout.shared.count + len(columns)), np.full(layout.counts.shape, -1)
        return cls(
            layout, keys, changes, columns, grids, shifts, np.zeros(len(layout.counts)), part_places=none
        )

    def state(self) -> dict[str, Any]:
        """Return what `restored` needs, as JSON values and arrays."""
        return {name: value for name, value in vars(self).items() if name != "layout"} | {
            "parts": [{"kind": a, "proposal": proposal.state()} for a, proposal in self.parts],
            "wholes": [
                {"cell": cell} | whole._asdict() | {"proposal": whole.proposal.state()}
                for cell, whole in self.wholes.items()
            ],
        }

    @classmethod
    def restored(cls, layout: Layout, state: dict[str, Any]) -> "ComponentsTuning":
        """Raise ValueError unless every index and shape is one that compiled code can rely on."""
        kinds, cells = layout.kinds, range(len(layout.counts))
        require(all(0 <= key < kind.width for key, kind in zip(state["keys"], kinds, strict=True)))
        tuning = cls.first(layout, state["keys"])
        for name in ("changes", "columns", "step_chances", "shifts", "log_evidence", "part_places"):
            require(state[name].shape == getattr(tuning, name).shape)
            setattr(tuning, name, state[name].astype(getattr(tuning, name).dtype))
        for each in state["parts"]:
            require(0 <= (a := each["kind"]) < len(kinds))
            tuning.parts.append(
                (a, TMixture.restored(each["proposal"], kinds[a].width, part_angles(layout, a)))
            )
        for (_, a), place in np.ndenumerate(tuning.part_places):
            require(place == -1 or (0 <= place < len(tuning.parts) and tuning.parts[place][0] == a))
        for each in state["wholes"]:
            require(each["cell"] in cells)
            d, is_angle = layout.length(each["cell"]), angles(layout.parameters(each["cell"]).elements)
            require(
                each["mode"].shape == (d,) and each["axes"].shape == (d, max(kind.width for kind in kinds))
            )
            tuning.wholes[each["cell"]] = Whole(
                TMixture.restored(each["proposal"], d, is_angle), each["mode"], each["axes"]
            )
        tuning.precise, tuning.baselines = state["precise"], state["baselines"].astype(float)
        require(
            tuning.baselines.shape[1:] == (3,)
            and np.isin(tuning.baselines[:, ELEMENT], range(layout.shared.count)).all()
        )
        tuning.mode_jumps, tuning.ladders = state["mode_jumps"], state["ladders"].astype(float)
        require(tuning.wholes and 0 <= tuning.mode_jumps <= MOST_MODE_JUMPS and tuning.ladders.ndim == 3)
        require(tuning.ladders.size and tuning.ladders.shape[2] == Z + layout.length(layout.largest))
        require(np.all(tuning.ladders[..., CELL] == tuning.rungs) and np.isin(tuning.rungs, cells).all())
        return tuning

    @property
    def rungs(self) -> IntArray:
        """The cells in which a ladder has a state."""
        return self.ladders[0, :, CELL].astype(np.int64)

    def moves(self, log_prior: FloatArray) -> ComponentsMoves:
        """Return the moves of a jump chain, under a prior on the cells."""
        packed = pack([proposal for _, proposal in self.parts] or [TMixture.standard(1)])
        return ComponentsMoves(
            TRIES,
            self.changes,
            self.columns,
            PART_MOVES,
            self.mode_jumps,
            _PRECISE_JOINT_WALKS if self.precise else self.mode_jumps,
            self.layout.length(self.layout.largest),
            self.step_chances,
            self.baselines,
            PartProposals(self.part_places, packed, self.shifts),
            self._packed_wholes(log_prior),
        )

    def _packed_wholes(self, log_prior: FloatArray) -> WholeProposals:
        layout, cells = self.layout, np.array(list(self.wholes))
        place, width = np.full(len(layout.counts), -1), layout.length(layout.largest)
        place[cells] = np.arange(len(cells))
        modes = np.zeros((len(cells), width))
        axes = np.zeros((len(cells), width, max(kind.width for kind in layout.kinds)))
        for j, (cell, whole) in enumerate(self.wholes.items()):
            modes[j, layout.places(cell)], axes[j, layout.places(cell)] = whole.mode, whole.axes
        is_allowed = log_prior[cells] > -np.inf
        chances = (
            destinations(log_prior[cells], self.log_evidence[cells])
            if is_allowed.any()
            else np.ones(len(cells))
        )
        with np.errstate(divide="ignore"):
            log_chances = np.log(chances)
        proposals = pack([whole.proposal for whole in self.wholes.values()])
        return WholeProposals(
            np.array(self.keys), cells, place, np.cumsum(chances), log_chances, proposals, modes, axes
        )
