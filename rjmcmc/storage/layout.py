"""Names that the writer and the reader of archives share."""

FORMAT_VERSION = 1
MANIFEST = "rjmcmc"  # the root attribute that holds everything but the arrays, as JSON
CHECKSUM = "rjmcmc_crc32"  # of the manifest, since HDF5 does not check an attribute so large

# In the manifest, an array is {DATASET: path}, or {PACKED: [start, shape, dtype]} for a piece of STATE.
DATASET, PACKED = "$dataset", "$packed"
STATE = "sampler_state/values"
