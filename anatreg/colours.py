"""The colours of the overlays, from Okabe and Ito's palette for colour-blind readers, as RGB from 0 to 255."""

FIXED = (0, 114, 178)
MOVING = (230, 159, 0)
UNMATCHED = (204, 121, 167)
