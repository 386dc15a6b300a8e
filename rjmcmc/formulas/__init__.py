"""Formulas in the notation of R, brms and Bambi, and the design matrices that they stand for."""

from rjmcmc.formulas.design import Design, GroupTerm, Term
from rjmcmc.formulas.formula import Formula, parse
from rjmcmc.formulas.response import Response

__all__ = ["Design", "Formula", "GroupTerm", "Response", "Term", "parse"]
