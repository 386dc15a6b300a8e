"""The sampler of model lists, on every family of regression and on users' models with every kind of prior."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

import rjmcmc
from calibration.cases import families
from calibration.cases.case import Case, Truth, padded, unconstrained
from rjmcmc import priors
from rjmcmc.models.families import FAMILIES
from rjmcmc.models.priors.transforms import log_prior_each
from rjmcmc.numerics.circular import wrapped_where
from rjmcmc.registry import sampler_for
from rjmcmc.samplers.adaptation.scales import KNOTS as SCALE_KNOTS
from rjmcmc.samplers.adaptation.standardised import Standardisation
from rjmcmc.samplers.kernels.particle_moves import MOVE_CHANCES, ParticleMoves, Particles, move_particles
from rjmcmc.samplers.kernels.step_grid import STEP_SIZES, even_step_chances
from rjmcmc.samplers.model_list.sweep import HAMILTONIAN, JUMP, LOG_P, LOG_Q, MOVES, NOISE, PCN, WALK, Z
from rjmcmc.samplers.proposal.marginal_transform import KNOTS
from rjmcmc.samplers.sampler import MODEL

_STEPS = {JUMP: 1.0, PCN: 0.7, WALK: 0.8, NOISE: 1.0}


class Listed(Case):
    def position(self, sampler, truth):
        tuned, names = (
            sampler._kernel.models[truth.model],
            sampler.space.members[truth.model].parameters.priors,
        )
        theta = np.hstack([truth.parameters[name] for name in names])
        z = unconstrained(tuned.density.target.elements, theta)[None]
        position = padded([truth.model, *np.zeros(Z - 1), *z[0]], sampler.width)
        position[LOG_P], position[LOG_Q] = tuned.density.at(z)[0], tuned.proposal.log_density(z)[0]
        return position

    def statistics(self, sampler, positions):
        z = np.array([wrapped_where(_angles(sampler, own), own[Z:]) for own in positions])
        return {"model": self.indicators(positions), "z": z, "log posterior": positions[:, LOG_P] / 10}


def _angles(sampler, position):
    is_angle = sampler._kernel.models[int(position[MODEL])].density.angles
    return None if is_angle is None else np.pad(is_angle, (0, len(position) - Z - len(is_angle)))


def _crude_proposal(dimension: int, jumps: bool) -> dict:
    """Two unlike components, one with splines. A good proposal would leave the ratio's terms little to do."""
    slopes = np.geomspace(0.4, 2.5, KNOTS)
    heights = np.append(0, np.cumsum(slopes[1:] + slopes[:-1]) / 2)
    splines = np.zeros((3, dimension, 2, KNOTS))
    splines[0] = heights - heights[KNOTS // 2], slopes
    shape = np.eye(dimension) + 0.2 * np.tri(dimension, k=-1)
    return {
        # Every sweep tries a jump. A third, far away, takes nearly all of them if they are not wanted.
        "weights": np.array([0.6, 0.399, 0.001] if jumps else [0.0006, 0.0004, 0.999]),
        "centres": np.outer([0.3, -0.2, 30], np.ones(dimension)),
        "factors": np.array([shape, 0.2 * shape, 0.01 * shape]),
        "nu": 6.0,
        "splines": splines,
    }


def crudely_tuned(sampler, moves: tuple[int, ...], log_prior: np.ndarray, **more):
    models = []
    for member in sampler.space.members:
        steps = np.array([_STEPS.get(move, 0.5) if move in (JUMP, *moves) else 0.0 for move in range(MOVES)])
        if not member.traits.noise:
            steps[NOISE] = 0.0
        fixed = {"elements": {}, "steps": steps, "thinning": 1, "log_evidence": 0.0, "found_all_modes": True}
        models.append(fixed | more | {"proposal": _crude_proposal(member.parameters.count, JUMP in moves)})
    return sampler.tuned({"models": models}, log_prior)


@dataclass(kw_only=True)
class Formulas(Listed):
    """An intercept alone against a slope or, with `groups`, against group effects."""

    model_prior: tuple[float, ...] = (1, 2)
    family: str = "binomial"
    rows: int = 3
    groups: bool = False
    moves: tuple[int, ...] = tuple(range(MOVES))

    @cached_property
    def candidates(self):
        given = {"coefficients": "normal(0.3, 0.6)"} | ({"sd": "half_normal(1.5)"} if self.groups else {})
        formulas = [
            f"{families.response(self.family)} ~ {x}" for x in ("1", "(1 | g)" if self.groups else "x")
        ]
        return rjmcmc.Regression(
            formulas, family=families.plain(self.family), priors=given | families.priors(self.family)
        )

    def simulate(self, rng):
        model, (intercept, slope) = self.draw_model(rng), rng.normal(0.3, 0.6, 2)
        if self.groups:
            sd = model * abs(rng.normal(0, 1.5))
            term = rng.normal(0, sd, self.rows)
            own, data = {"sd(g)": sd, "1|g": term}, {"g": np.array([f"g{i}" for i in range(self.rows)])}
        else:
            own, data = {"x": model * slope}, {"x": np.linspace(-1, 1.5, self.rows)}
            term = own["x"] * data["x"]
        others = families.draw_others(rng, self.family)
        data |= families.draw_response(rng, self.family, intercept + term, others)
        return Truth(model, {"Intercept": intercept} | own | others, data)

    def is_drawn(self, y):
        return families.is_fitted(self.family, y)

    def sampler(self, data):
        return crudely_tuned(self.untuned(data), self.moves, self.log_prior)

    def untuned(self, data):
        """Group effects are parameters, as in format 1's archives and beside groups in a scale's formula."""
        sampler = super().untuned(data)
        if not self.groups:
            return sampler
        return sampler_for(sampler.space.respecified(lambda own: replace(own, collapsed=False)))


def _chances(theta, side):
    """One row sees the last parameter; the other sees them all."""
    return 0.5 + np.arctan(2 * (theta[-1] + side * (np.sum(theta[:-1]) - 1))) / np.pi, 4.0


def _cut(rng, mean, sd, low, high):
    while not low < (value := rng.normal(mean, sd)) < high:
        pass
    return value


# Each prior, beside NumPy's way to draw from it.
_MODELS = {
    "real": {
        "student": (priors.StudentT(3, 0.5, 0.7), lambda rng, _: 0.5 + 0.7 * rng.standard_t(3)),
        "cauchy": (priors.Cauchy(-0.3, 0.4), lambda rng, _: -0.3 + 0.4 * rng.standard_cauchy()),
        "laplace": (priors.Laplace(0.2, 0.8), lambda rng, _: rng.laplace(0.2, 0.8)),
    },
    "positive": {
        "lognormal": (priors.LogNormal(-1, 0.7), lambda rng, _: rng.lognormal(-1, 0.7)),
        "half_cauchy": (priors.HalfCauchy(0.2), lambda rng, _: 0.2 * abs(rng.standard_cauchy())),
        "inverse_gamma": (priors.InverseGamma(3, 0.5), lambda rng, _: 0.5 / rng.gamma(3)),
        "exponential": (priors.Exponential(3), lambda rng, _: rng.exponential(1 / 3)),
    },
    "bounded": {
        "gamma": (priors.Gamma(3, 4), lambda rng, _: rng.gamma(3, 1 / 4)),
        "beta": (priors.Beta(2, 4), lambda rng, _: rng.beta(2, 4)),
        "uniform": (priors.Uniform(-2, 1), lambda rng, _: rng.uniform(-2, 1)),
    },
    "physical": {
        "log_uniform": (priors.LogUniform(0.05, 2), lambda rng, _: 0.05 * 40 ** rng.random()),
        "angle": (priors.Angle(1.5), lambda rng, _: rng.uniform(0, 1.5)),
        "cut_twice": (priors.TruncatedNormal(0.5, 0.6, -1, 0.4), lambda rng, _: _cut(rng, 0.5, 0.6, -1, 0.4)),
        "cut_above": (
            priors.TruncatedNormal("angle", 0.7, high=0.3),
            lambda rng, drawn: _cut(rng, drawn["angle"], 0.7, -np.inf, 0.3),
        ),
    },
    "hierarchy": {  # which warm-up centres
        "mu": (priors.Normal(0.2, 0.5), lambda rng, _: rng.normal(0.2, 0.5)),
        "tau": (priors.HalfNormal(1.5), lambda rng, _: abs(rng.normal(0, 1.5))),
        "effect": (priors.Normal("mu", "tau"), lambda rng, drawn: rng.normal(drawn["mu"], drawn["tau"])),
    },
}


@dataclass(kw_only=True)
class Models(Listed):
    """With the sampler's own tuning."""

    model_prior: tuple[float, ...] = (2, 1, 3, 2, 4)
    candidates = tuple(
        rjmcmc.Model(
            name,
            response="y",
            family="binomial",
            predictor=_chances,
            priors={n: p for n, (p, _) in own.items()},
        )
        for name, own in _MODELS.items()
    )

    def simulate(self, rng):
        model, drawn, side = self.draw_model(rng), {}, np.array([0.0, 1.0])
        for name, (_, draw) in list(_MODELS.values())[model].items():
            drawn[name] = draw(rng, drawn)
        y = rng.binomial(4, _chances(np.array(list(drawn.values())), side)[0]).astype(float)
        absent = {name: 0.0 for own in _MODELS.values() for name in own}
        return Truth(model, absent | drawn, {"side": side, "y": y})


@dataclass(kw_only=True)
class Differences(Models):
    """Split HMC on users' models, whose gradients are found by differences."""

    def sampler(self, data):
        return crudely_tuned(self.untuned(data), (HAMILTONIAN,), self.log_prior)


def _crude_standardisation() -> Standardisation:
    """Of the last two parameters, by a curved function of the second. It owes nothing to the likelihood."""
    knots = np.linspace(-3, 2, SCALE_KNOTS)
    return Standardisation(
        effects=np.array([2, 3]),
        places=np.array([1]),
        pairs=np.array([[0, 0], [1, 0]]),
        logs=np.array([knots, 0.5 * knots - 0.1 * knots**2]),
        knots=knots[None],
        in_logs=np.array([False, True, False, False]),
        log_scales=np.array([0.2, -0.3]),
        curvature=np.array([[2.0, 1.0], [1.0, 3.0]]),
        slopes=np.array([[-0.8, 0, 0, 0, 0.5], [0.4, 0, 0, 0, -1.0]]),
    )


@dataclass(kw_only=True)
class Standardised(Listed):
    """Two models whose effects are sampled in standardised units, one of them with a declared hierarchy."""

    model_prior: tuple[float, ...] = (1, 2)
    candidates = tuple(
        rjmcmc.Model(
            name,
            response="y",
            family="binomial",
            predictor=_chances,
            priors={"mu": priors.Normal(0.2, 0.5), "tau": priors.HalfNormal(1.5), "effect": prior},
        )
        for name, prior in (
            ("fixed", priors.Normal(0.3, 0.7, size=2)),
            ("own", priors.Normal("mu", "tau", size=2)),
        )
    )

    def simulate(self, rng):
        model, mu, tau, side = (
            self.draw_model(rng),
            rng.normal(0.2, 0.5),
            abs(rng.normal(0, 1.5)),
            np.arange(2.0),
        )
        effect = rng.normal(mu, tau, 2) if model else rng.normal(0.3, 0.7, 2)
        y = rng.binomial(4, _chances(np.array([mu, tau, *effect]), side)[0]).astype(float)
        return Truth(model, {"mu": mu, "tau": tau, "effect": effect}, {"side": side, "y": y})

    def sampler(self, data):
        change = _crude_standardisation().state()
        return crudely_tuned(self.untuned(data), tuple(range(MOVES)), self.log_prior, standardisation=change)

    def position(self, sampler, truth):
        tuned, member = sampler._kernel.models[truth.model], sampler.space.members[truth.model]
        w = unconstrained(member.parameters.elements, np.hstack(list(truth.parameters.values())))
        # Given the other parameters, the effects are an affine function of w.
        corners = np.column_stack([np.tile(w[:2], (3, 1)), np.eye(3, 2, k=-1)])
        shift, *ends = tuned.standardisation.undone(tuned.density, corners)[:, 2:]
        w[2:] = np.linalg.solve((ends - shift).T, w[2:] - shift)
        position = np.array([truth.model, *np.zeros(Z - 1), *w])
        position[LOG_P], position[LOG_Q] = (
            tuned.density.at(w[None])[0],
            tuned.proposal.log_density(w[None])[0],
        )
        return position


@dataclass(kw_only=True)
class Angles(Models):
    """With a proposal so wide that many of its draws go past half a turn."""

    model_prior: tuple[float, ...] = (0, 0, 0, 1, 0)
    moves: tuple[int, ...]

    def sampler(self, data):
        sampler = crudely_tuned(self.untuned(data), self.moves, self.log_prior)
        kernel = sampler._kernel
        for m, tuned in enumerate(kernel.models):
            if tuned.density.angles is None:
                continue
            widths = np.where(tuned.density.angles, 3.0, 1.0)[:, None]
            wide = replace(tuned.proposal, splines=None, factors=widths * tuned.proposal.factors)
            kernel.models[m] = replace(tuned, proposal=wide)
        return sampler


@dataclass(kw_only=True)
class ParticleCase(Models):
    """The moves of SMC, at an inverse temperature of 1."""

    def sampler(self, data):
        return crudely_tuned(self.untuned(data), (), self.log_prior)

    def advance(self, sampler, rng, position, path):
        density = sampler._kernel.models[int(position[MODEL])].density
        d, z = density.dimension, position[None, Z : Z + density.dimension].copy()
        log_prior = log_prior_each(density.target.elements, z)
        particles = Particles(z, log_prior, density.at(z) - log_prior)
        sizes = np.minimum(even_step_chances(d + 1), 4)  # only the largest, which move it
        moves = ParticleMoves(1.0, len(path), np.cumsum(MOVE_CHANCES), sizes, density.draw_prior(rng, 10))
        move_particles(
            rng, density.target, moves, particles, density.work(), np.zeros((d + 1, STEP_SIZES, 2))
        )
        position[Z : Z + d], position[LOG_P] = z[0], density.at(z)[0]
        path[:] = position


CASES = {
    "model-list-angle-jumps": Angles(pairs=10_000, moves=(JUMP,)),
    "model-list-angle-walks": Angles(pairs=20_000, moves=(PCN, WALK)),
    "model-list-particles": ParticleCase(pairs=5000),
    "model-list-jump": Formulas(pairs=10_000, moves=(JUMP,)),
    "model-list-pcn": Formulas(pairs=10_000, moves=(PCN,)),
    "model-list-walk": Formulas(pairs=20_000, moves=(WALK,)),
    "model-list-split-hmc": Formulas(pairs=10_000, moves=(HAMILTONIAN,)),
    "model-list-groups": Formulas(pairs=10_000, groups=True),
    "model-list-differences": Differences(pairs=5000),
    "model-list-standardised": Standardised(pairs=5000),
    "model-list-models": Models(pairs=10_000, fits=100),
} | {f"model-list-{name}": Formulas(pairs=1000, fits=80, family=name, rows=8) for name in FAMILIES}
CASES |= {
    f"model-list-{name}": Formulas(pairs=1000, fits=40, family=name, rows=8, in_tests=False)
    for name in families.FORMS
}
