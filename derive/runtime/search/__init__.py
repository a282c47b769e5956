"""From checked data to a verified maximum, or to the reason why there is none."""
