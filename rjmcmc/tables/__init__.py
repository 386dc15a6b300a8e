"""Users' tables, from text files, workbooks, data frames and mappings."""

from rjmcmc.tables.sources import read_table
from rjmcmc.tables.table import Table

__all__ = ["Table", "read_table"]
