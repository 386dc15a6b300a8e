"""The kinds of candidates. A new one needs its models, its sampler and one entry in `KINDS`.

Classes and functions are named by their paths, so that `rjmcmc --help` imports none of them.
"""

from enum import Enum, auto
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, NamedTuple

from rjmcmc.errors import ArchiveError

if TYPE_CHECKING:
    from rjmcmc.models.space import ModelSpace
    from rjmcmc.samplers.sampler import Sampler


class Value(Enum):
    """What an option may take, beyond text and numbers."""

    FILE = auto()  # a path, which the output must not replace
    FAMILY = auto()
    PRIORS = auto()  # NAME=DIST, gathered in a dict


class Option(NamedTuple):
    name: str  # of the keyword that it is passed as
    flags: str  # parted by spaces
    help: str
    takes: type | Value = str
    metavar: str | None = None
    required: bool = False
    multiple: bool = False
    default: Any = None


class Command(NamedTuple):
    """A subcommand of `rjmcmc fit`."""

    name: str
    help: str
    example: str  # its arguments
    candidates: str  # makes them, from the options as keywords
    options: tuple[Option, ...]
    runs_code: bool = False  # the user's, which may need no data, and whose calls can be limited


class Kind(NamedTuple):
    space: str
    sampler: str
    command: Command
    noun: str  # for one of its models
    # What the report says was fitted. It may use {models}, as in "3 regressions", their {count}, the
    # number of optional {terms}, and the keys of the space's description.
    fitted: str = "{models}"


_FAMILIES = "normal, student, poisson, bernoulli, ..."
_USUAL_FAMILY = "  [default: suits the response]"
FAMILY = Option("family", "--family", _FAMILIES + _USUAL_FAMILY, Value.FAMILY, "F")
LINK = Option(
    "link", "--link", "logit, probit, cloglog, log or identity.  [default: the family's]", metavar="L"
)
RIGHT_SIDES = (
    Option("sigma", "--sigma", "A formula for the log of the scale.", metavar="RHS"),
    Option("shape", "--shape", "The same for the shape, or for a beta's precision.", metavar="RHS"),
    Option("zi", "--zi", "A formula for the log odds of an extra zero, or of a hurdle's.", metavar="RHS"),
)
_PRIORS = Option("priors", "--prior", "May be repeated.", Value.PRIORS, "NAME=DIST", multiple=True)

_POLYNOMIAL = Command(
    "polynomial",
    "Choose the degree of a polynomial.",
    "cars.csv --x speed --y dist -o cars.h5",
    "rjmcmc:Polynomial",
    (
        Option("x", "--x", "The predictor.", metavar="COLUMN", required=True),
        Option(
            "y",
            "--y",
            "The response, with any weights or censoring as in a formula.",
            metavar="COLUMN",
            required=True,
        ),
        Option(
            "max_degree", "--max-degree", "The highest degree.  [default: 6, or as the evidence needs]", int
        ),
        Option("g", "--g", "Fixes g in Zellner's g-prior.  [default: Zellner-Siow]", float),
        FAMILY,
        LINK,
        *RIGHT_SIDES,
        Option("trials", "--trials", "For the binomial and beta-binomial families.", metavar="COLUMN"),
    ),
)
_MIXTURE = Command(
    "mixture",
    "Find clusters: choose the size of a mixture of normals, of Poisson counts or of regressions.",
    "galaxy.csv --y velocity -o galaxy.h5",
    "rjmcmc:Mixture",
    (
        Option("y", "--y", "The values; repeat it for several columns.", metavar="COLUMN", multiple=True),
        Option("formula", "-f --formula", "Mix regressions instead.", metavar="FORMULA"),
        Option(
            "family",
            "--family",
            "normal, or poisson for one column of counts.",
            metavar="F",
            default="normal",
        ),
        Option("max_components", "--max-components", "The most components.", int, default=30),
        Option(
            "resolution", "--resolution", "The step of rounded values.  [default: found from the data]", float
        ),
    ),
)
_REGRESSION = Command(
    "regression",
    "Compare regressions written as formulas.",
    'cars.csv -f "dist ~ speed" -f "log(dist) ~ log(speed)"',
    "rjmcmc.models.regression.space:formulas_or_study",
    (
        Option("formulas", "-f --formula", "A candidate; repeat it.", metavar="FORMULA", multiple=True),
        Option("models", "--models", "A file of candidates instead.", Value.FILE, "STUDY.toml"),
        FAMILY._replace(
            help=f"{_FAMILIES}; one for all, one for each -f, or several for a single -f.{_USUAL_FAMILY}",
            multiple=True,
        ),
        LINK,
        *RIGHT_SIDES,
        Option("phi", "--phi", "As --shape, for the beta and beta-binomial families alone.", metavar="RHS"),
        Option("nu", "--nu", "A formula for the log of the degrees of freedom.", metavar="RHS"),
        Option("extra", "--extra", "The same for a contaminated family's extra scale.", metavar="RHS"),
        _PRIORS,
    ),
)
_SUBSETS = Command(
    "subsets",
    "Choose among the subsets of a formula's terms.",
    'swiss.csv -f "Fertility ~ ." -o swiss.h5',
    "rjmcmc:Subsets",
    (
        Option("formula", "-f --formula", "The formula with every term.", required=True),
        Option("always", "--always", "A term that every subset has.", metavar="TERM", multiple=True),
        Option("g", "--g", "Fixes g in the normal family's prior.  [default: Zellner-Siow]", float),
        FAMILY,
        LINK,
        *RIGHT_SIDES,
        _PRIORS,
    ),
)
_CHANGE_POINTS = Command(
    "changepoints",
    "Find how many changes a series has, and where.",
    "nile.csv --x year --y flow -o nile.h5",
    "rjmcmc:ChangePoints",
    (
        Option("y", "--y", "The series.", metavar="COLUMN", required=True),
        Option("x", "--x", "Its times or dates.  [default: the rows, from 1]", metavar="COLUMN"),
        Option("family", "--family", "poisson is for counts.", metavar="normal|poisson", default="normal"),
        Option(
            "max_changes", "--max-changes", "The most changes.  [default: 20, or as the series needs]", int
        ),
        Option(
            "transform",
            "--transform",
            "The scale to fit on.  [default: suits the series]",
            metavar="none|log",
        ),
        Option("period", "--period", "Steps in a seasonal cycle; 1 for none.  [default: found]", int),
        Option(
            "outliers", "--outliers", "What to do with spikes.", metavar="replace|keep", default="replace"
        ),
    ),
)
_SPLINE = Command(
    "spline",
    "Fit a curve with an unknown number and placement of knots.",
    "mcycle.csv --x time --y acceleration -o mcycle.h5",
    "rjmcmc:Spline",
    (
        Option("x", "--x", "The predictor.", metavar="COLUMN", required=True),
        Option("y", "--y", "The response.", metavar="COLUMN", required=True),
        Option("family", "--family", f"normal, binomial or poisson.{_USUAL_FAMILY}", metavar="F"),
        Option("max_knots", "--max-knots", "The most knots.  [default: 80]", int),
        Option("trials", "--trials", "For the binomial family.", metavar="COLUMN"),
    ),
)
_CUSTOM = Command(
    "custom",
    "Compare your own models, written as Python functions.\n\nModels with no response may need no DATA.",
    "puromycin.csv --models dose_response.py -o dose.h5",
    "rjmcmc.models.candidates:candidates_in",
    (
        Option(
            "models", "--models", "A Python file that defines `candidates`.", Value.FILE, "MODELS.py", True
        ),
    ),
    runs_code=True,
)

KINDS = {
    "polynomial": Kind(
        "rjmcmc.models.polynomial.space:PolynomialSpace",
        "rjmcmc.samplers.nested:PolynomialSampler",
        _POLYNOMIAL,
        "polynomial",
        "{models} in {x}, with normal errors and a g-prior (Zellner 1986),",
    ),
    "degrees": Kind(
        "rjmcmc.models.polynomial.other_families:DegreesSpace",
        "rjmcmc.samplers.model_list.sampler:ModelListSampler",
        _POLYNOMIAL,
        "polynomial",
        "{models} in {x}",
    ),
    "mixture": Kind(
        "rjmcmc.models.mixture.normal:NormalMixtureSpace",
        "rjmcmc.samplers.mixture.one_variable.sampler:NormalSampler",
        _MIXTURE,
        "mixture",
        "normal mixtures of up to {count} components, under the prior of Richardson and Green (1997),",
    ),
    "poisson_mixture": Kind(
        "rjmcmc.models.mixture.poisson:PoissonMixtureSpace",
        "rjmcmc.samplers.mixture.one_variable.sampler:PoissonSampler",
        _MIXTURE,
        "mixture",
        "Poisson mixtures of up to {count} components",
    ),
    "multivariate_mixture": Kind(
        "rjmcmc.models.mixture.multivariate:MultivariateMixtureSpace",
        "rjmcmc.samplers.mixture.linear.sampler:LinearSampler",
        _MIXTURE,
        "mixture",
        "mixtures of up to {count} multivariate normals, with full covariances,",
    ),
    "regression_mixture": Kind(
        "rjmcmc.models.mixture.regression:RegressionMixtureSpace",
        "rjmcmc.samplers.mixture.linear.sampler:LinearSampler",
        _MIXTURE,
        "mixture",
        "mixtures of up to {count} normal regressions, each {formula},",
    ),
    "regression": Kind(
        "rjmcmc.models.regression.space:RegressionSpace",
        "rjmcmc.samplers.model_list.sampler:ModelListSampler",
        _REGRESSION,
        "regression",
        "{models}",
    ),
    "subsets": Kind(
        "rjmcmc.models.subsets.space:SubsetsSpace",
        "rjmcmc.samplers.subsets.sampler:SubsetsSampler",
        _SUBSETS,
        "subset",
        "the subsets of {terms} terms",
    ),
    "changepoints": Kind(
        "rjmcmc.models.changepoints.space:ChangePointsSpace",
        "rjmcmc.samplers.changepoints.sampler:ChangePointsSampler",
        _CHANGE_POINTS,
        "number of changes",
        "{family} segments with up to {max_changes} changes between them (Green 1995)",
    ),
    "spline": Kind(
        "rjmcmc.models.splines.space:SplineSpace",
        "rjmcmc.samplers.splines.sampler:SplineSampler",
        _SPLINE,
        "spline",
        "natural cubic splines in {x} with up to {max_knots} free knots (DiMatteo, Genovese and Kass 2001)",
    ),
    "models": Kind(
        "rjmcmc.models.custom.space:ModelsSpace",
        "rjmcmc.samplers.model_list.sampler:ModelListSampler",
        _CUSTOM,
        "user-defined model",
        "{models}",
    ),
    "components": Kind(
        "rjmcmc.models.components.space:ComponentsSpace",
        "rjmcmc.samplers.components.sampler:ComponentsSampler",
        _CUSTOM,
        "count",
        "a user-defined model with {count} possible numbers of components",
    ),
}


def space_class(kind: Any) -> type["ModelSpace"]:
    if kind not in KINDS:
        raise ArchiveError(f"This version of rjmcmc knows no candidates of the kind {kind!r}. Upgrade it.")
    return resolve_name(KINDS[kind].space)


def sampler_for(space: "ModelSpace") -> "Sampler":
    return resolve_name(KINDS[space.kind].sampler)(space)
