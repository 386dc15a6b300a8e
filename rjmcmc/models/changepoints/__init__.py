"""Series whose level, slope or variance changes at unknown places."""
