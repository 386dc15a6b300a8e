#!/bin/sh
# Write the CSV files in this folder. CMDSTAN names CmdStan's folder.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
cp "$here/line.stan" "$work"
make -C "$CMDSTAN" "$work/line"
cd "$work"
echo '{"x": [0, 1, 2, 3, 4, 5], "y": [3, 1, 4, 5, 9, 7]}' > rising.json
echo '{"x": [0, 1, 2, 3, 4, 5], "y": [7, 9, 5, 4, 1, 3]}' > falling.json
./line sample num_samples=9 num_warmup=21 thin=2 save_warmup=1 num_chains=2 \
    data file=rising.json random seed=1 output file=stan.csv
./line sample num_samples=4 data file=falling.json random seed=2 output file=stan_3.csv
./line generate_quantities fitted_params=stan_3.csv data file=falling.json random seed=3 output file=later.csv
./line optimize data file=rising.json random seed=4 output file=mode.csv
cp stan_?.csv later.csv mode.csv "$here"
