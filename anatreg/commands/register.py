"""Align any mix of organs and vessel trees."""

from functools import partial

from anatreg.commands import registering

add_arguments = partial(registering.add_arguments, kind="register")
run = partial(registering.run, kind="register")
