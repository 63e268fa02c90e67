"""The stages of a job in the user's language. The engine reports them in English, as it knows nothing of Qt."""

from functools import cache

from slicer.i18n import tr as _


@cache
def stage_name(stage: str) -> str:
    names = {
        "": _("Starting"),
        "Starting": _("Starting"),
        "Reading": _("Reading"),
        "Finding centerlines": _("Finding centerlines"),
        "Finding the surfaces": _("Finding the surfaces"),
        "Telling organs from vessels": _("Telling organs from vessels"),
        "Finding the pose": _("Finding the pose"),
        "Aligning": _("Aligning"),
        "Bending": _("Bending"),
        "Joining": _("Joining"),
        "Inverting": _("Inverting"),
        "Measuring": _("Measuring"),
        "Drawing": _("Drawing"),
        "Estimating the error": _("Estimating the error"),
        "Carrying": _("Carrying"),
        "Making the maps": _("Making the map"),
        "Making the transforms": _("Making the transforms"),
        "Taking pictures": _("Taking pictures"),
        "Writing": _("Writing"),
        "Done": _("Done"),
    }
    return names.get(stage, stage)
