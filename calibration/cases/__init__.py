"""Every case, by name. Only a sampler's own file here knows anything of its insides."""

from calibration.cases import (
    changepoints,
    clusters,
    components,
    mixed,
    mixture,
    model_list,
    polynomial,
    splines,
    subsets,
)

CASES = polynomial.CASES | mixture.CASES | model_list.CASES | subsets.CASES | mixed.CASES | components.CASES
CASES |= changepoints.CASES | splines.CASES | clusters.CASES
