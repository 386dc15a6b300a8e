"""Which of a regression's parameters have priors that the user set."""

from collections.abc import Container
from typing import TYPE_CHECKING

import numpy as np

from rjmcmc.models.families.links import IDENTITY, LOG, LOGIT
from rjmcmc.models.priors.distributions import SHOWN_DIGITS
from rjmcmc.models.priors.parse import SHRINKAGE
from rjmcmc.models.regression.predictors import LinearPredictors
from rjmcmc.models.regression.user_priors import UserPriors
from rjmcmc.models.set_priors import SetPrior, SetPriors

if TYPE_CHECKING:
    from rjmcmc.models.regression.space import BoundRegression

_OF_PRECISION = "precision ~ "


def user_priors(structure: LinearPredictors) -> dict[str, str]:
    """Return the text of each prior that the user set, by the name of its block of coefficients."""
    given = UserPriors(structure.specification.priors)
    texts = {block.name: given.term(block.name) for block in structure.mean.terms}
    if texts.get("Intercept") in SHRINKAGE:
        del texts["Intercept"]
    if "shrinkage" in structure.blocks:
        texts["shrinkage"] = given.text("shrinkage")
    for predictor in structure.predictors.values():
        texts |= {sd.name: given.group_sd(sd.name) for sd in predictor.sds}
    for parameter in structure.family.others:
        name, own = parameter.name, given.of_parameter(parameter)
        scale = structure.predictors.get(name)
        for block in scale.terms if scale else [structure.blocks[name]]:
            texts[block.name] = own.text and (_OF_PRECISION + own.text if own.is_precision else own.text)
            texts[block.name] = (scale and given.text(block.name)) or texts[block.name]
    return {name: text for name, text in texts.items() if text}


def set_priors(member: "BoundRegression", optional: Container[str] = ()) -> SetPriors:
    """List the priors that the user set. `optional` names the terms that a subset may leave out."""
    structure, priors = member.structure, {}
    for name, text in user_priors(structure).items():
        if text in SHRINKAGE:  # whose scale is fitted to the data
            continue
        block, place = structure.blocks[name], member.parameters.places[name]
        prior_text = member.parameters.priors[name].to_text(SHOWN_DIGITS)
        for j, label in enumerate(block.labels, place.start):
            link = int(member.prior.links[j])
            shown = _on_prior_scale(
                label, text.startswith(_OF_PRECISION), link if link != block.link else IDENTITY
            )
            priors[j] = SetPrior(shown, prior_text, link, name in optional)
    return SetPriors(member.target, member.traits, priors, np.zeros(member.parameters.count))


def _on_prior_scale(label: str, is_precision: bool, link: int) -> str:
    """Name what a prior is of, where that is not the coefficient itself."""
    if link == LOGIT:
        return f"logistic({label})"
    if link == LOG:
        return f"exp(-2 {label})" if is_precision else f"exp({label})"
    return "precision" if is_precision else label
