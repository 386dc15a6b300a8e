"""Prior distributions: as users write them, and as compiled code evaluates them."""
