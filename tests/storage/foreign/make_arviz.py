"""Write the netCDF files in this folder. Run it once under ArviZ 0.23, and once under 1.x.

ArviZ 1.x needs Python 3.12, with netCDF4 and h5netcdf: it writes with either, so both are kept.
"""

from pathlib import Path

import numpy as np

# Every value differs, so that a misplaced one shows.
POINTWISE = -np.arange(1, 2 * 5 * 6 + 1).reshape(2, 5, 2, 3) / 8  # (chain, draw, site, year)
OBSERVED = np.array([[3, 1, 4], [15, 9, 2]])


def main():
    import arviz

    old = arviz.__version__.startswith("0.")

    def write(name, groups, change=lambda data: None, **options):
        groups = {"posterior": {"mu": POINTWISE[..., 0, 0]}} | groups
        labels = {
            "coords": {"site": ["north", "south"], "year": [2001, 2002, 2003]},
            "dims": {"y": ["site", "year"], "z": ["year"]},
        }
        data = arviz.from_dict(**groups, **labels) if old else arviz.from_dict(groups, **labels)
        change(data)
        data.to_netcdf(str(Path(__file__).parent / f"{name}_{'023' if old else '1x'}.nc"), **options)

    def shuffle(data):
        pointwise, observed = (
            data[group] if old else data[group].to_dataset() for group in ("log_likelihood", "observed_data")
        )
        pointwise = pointwise.assign_coords(height=("site", [10.0, 20.0]))
        data["log_likelihood"] = pointwise.transpose("site", "draw", "year", "chain")
        data["observed_data"] = observed.transpose("year", "site").isel(year=[2, 0, 1])

    one = {"log_likelihood": {"y": POINTWISE.astype(np.float32)}, "observed_data": {"y": OBSERVED}}
    two = {"log_likelihood": {"y": POINTWISE, "z": POINTWISE[:, :, 1]}, "observed_data": {"y": OBSERVED}}
    write("shuffled", one, shuffle, engine="h5netcdf")
    write("two", two)
    if old:
        write("none", {})


if __name__ == "__main__":
    main()
