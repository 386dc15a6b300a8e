"""From runs to the rows of a table, and to what must be said beside them."""
