"""Align two organ surfaces."""

from functools import partial

from anatreg.commands import registering

add_arguments = partial(registering.add_arguments, kind="shape")
run = partial(registering.run, kind="shape")
