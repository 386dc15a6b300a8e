"""PSIS-LOO and WAIC by whichever ArviZ is installed. It is spared working out relative efficiencies."""

from collections.abc import Callable

import numpy as np

from benchmarks.common.timing import best_of


def layouts(values: np.ndarray) -> dict[str, np.ndarray]:
    return {"by draw": values, "by observation": np.moveaxis(np.moveaxis(values, 2, 0).copy(), 0, 2)}


def tasks(values: np.ndarray) -> dict[tuple[str, str], Callable[[], float]]:
    """Return calls that give an elpd, by criterion and contender."""
    import arviz

    name = f"ArviZ {arviz.__version__}"
    groups = {"posterior": {"theta": values[:, :, 0]}, "log_likelihood": {"y": values}}
    if arviz.__version__.startswith("0."):
        fit = arviz.from_dict(**groups)
        return {
            ("PSIS-LOO", name): lambda: arviz.loo(fit, pointwise=True, reff=1.0).elpd_loo,
            ("WAIC", name): lambda: arviz.waic(fit, pointwise=True).elpd_waic,
        }
    from arviz_stats.base import array_stats  # 1.x has no WAIC

    fit, axes = arviz.from_dict(groups), {"chain_axis": 0, "draw_axis": 1}
    return {
        ("PSIS-LOO", name): lambda: arviz.loo(fit, pointwise=True, reff=1.0).elpd,
        ("PSIS-LOO", f"{name} on arrays"): lambda: array_stats.loo(values, r_eff=1.0, **axes)[0].sum(),
    }


def timings(path: str, repeats: int) -> list[dict]:
    found = []
    for layout, values in layouts(np.load(path)).items():
        for (criterion, name), task in tasks(values).items():
            seconds, elpd = best_of(repeats, task)
            found.append(
                {"criterion": criterion, "name": name, "layout": layout, "seconds": seconds, "elpd": elpd}
            )
    return found
