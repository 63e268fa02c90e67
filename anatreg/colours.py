"""The colours of the overlays, from Okabe and Ito's palette for colour-blind readers, as RGB from 0 to 255."""

from colorsys import hsv_to_rgb

FIXED = (0, 114, 178)
MOVING = (230, 159, 0)
UNMATCHED = (204, 121, 167)
STRUCTURES = FIXED, (213, 94, 0), (0, 158, 115), UNMATCHED, MOVING, (86, 180, 233), (60, 60, 60)
GOLDEN_TURN = 0.381966


def of_structure(number: int) -> tuple[int, ...]:
    """Past the palette, each hue is far from the few before it."""
    if number < len(STRUCTURES):
        return STRUCTURES[number]
    return tuple(round(255 * one) for one in hsv_to_rgb(number * GOLDEN_TURN % 1, 0.9, 0.5 + 0.15 * (number % 3)))
