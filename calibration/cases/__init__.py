"""Every case, by name. Only a sampler's own file here knows anything of its insides."""

from calibration.cases import automatic, components, mixture, polynomial, subsets

CASES = polynomial.CASES | mixture.CASES | automatic.CASES | subsets.CASES | components.CASES
