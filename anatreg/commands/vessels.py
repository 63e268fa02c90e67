"""Align two vessel trees."""

from functools import partial

from anatreg.commands import registering

add_arguments = partial(registering.add_arguments, kind="vessels")
run = partial(registering.run, kind="vessels")
