"""Does puromycin change an enzyme's top rate, its affinity, or neither?

rjmcmc fit custom examples/puromycin.csv --models examples/dose_response.py
"""

from rjmcmc import Model
from rjmcmc.priors import HalfNormal, LogNormal


def one_curve(theta, conc):
    top, half_conc, noise = theta
    return top * conc / (half_conc + conc), noise


def two_tops(theta, conc, state):  # text arrives as indices of the sorted labels: treated 0, untreated 1
    top, half_conc, noise = theta[:2], theta[2], theta[3]
    return top[state] * conc / (half_conc + conc), noise


def two_curves(theta, conc, state):
    top, half_conc, noise = theta[:2], theta[2:4], theta[4]
    return top[state] * conc / (half_conc[state] + conc), noise


def model(name, predictor, tops=None, halves=None):
    priors = {
        "top": LogNormal(5, 1, size=tops),
        "half_conc": LogNormal(-2, 1.5, size=halves),
        "noise": HalfNormal(30),
    }
    return Model(name, response="rate", family="normal", predictor=predictor, priors=priors)


candidates = [
    model("one curve", one_curve),
    model("two tops", two_tops, tops=2),
    model("two curves", two_curves, tops=2, halves=2),
]
