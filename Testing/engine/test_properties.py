"""What a result must not depend on."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from clouds import LUMP, TREE, error, lump, tree
from hypothesis import given, settings
from hypothesis import strategies as st
from point_sets import bend
from scipy.spatial.transform import Rotation

import anatreg
from anatreg.alignment import align
from anatreg.options import Options

JOBS = {
    "centerlines": (anatreg.register_vessels, tree, TREE.positions),
    "vessel cloud": (anatreg.register_vessels, lambda place=np.array: place(TREE.positions), TREE.positions),
    "mesh": (anatreg.register_shapes, lump, LUMP),
    "surface cloud": (anatreg.register_shapes, lambda place=np.array: place(LUMP), LUMP),
}
every_job = pytest.mark.parametrize("job", JOBS)
seeds = st.integers(1, 2**31)
seeded = settings(max_examples=2, derandomize=True, deadline=None, database=None)


@cache
def baseline(job):
    """The plain result, and a tenth of the spacing of the points that it was found from."""
    register, make, _ = JOBS[job]
    result = register(make(), make(bend))
    weights = result.moving.points.weights
    return result, 0.1 * np.mean(weights if result.kind == "vessels" else np.sqrt(weights))


@every_job
@seeded
@given(seed=seeds)
def test_units_and_a_rigid_motion_of_both_inputs_change_nothing(job, seed):
    (register, make, points), (plain, tolerance), rng = JOBS[job], baseline(job), np.random.default_rng(seed)
    unit, turn, shift = 10 ** rng.uniform(-3, 3), Rotation.random(random_state=rng), rng.normal(size=3) * 300

    def place(positions):
        return unit * (turn.apply(positions) + shift)

    result = register(make(place), make(lambda positions: place(bend(positions))))
    assert error(result, place(points), place(plain.to_fixed(points))) / unit < tolerance


@every_job
@seeded
@given(seed=seeds)
def test_the_order_of_points_and_the_sign_of_axes_change_nothing(job, seed):
    (plain, tolerance), points, rng = baseline(job), JOBS[job][2], np.random.default_rng(seed)

    def shuffled(side):
        order = rng.permutation(len(side))
        signs = 1 if job == "mesh" else rng.choice([-1, 1], (len(side), 1))
        arrays = {name: getattr(side, name)[order] for name in ("positions", "directions", "weights")}
        return replace(side, **arrays | {"directions": signs * arrays["directions"]})

    warp = align(shuffled(plain.moving.points), shuffled(plain.fixed.points), Options(), torch.device("cpu"))
    assert error(warp, points, plain.to_fixed(points)) < tolerance


@every_job
def test_a_thing_registered_to_itself_stays_put(job):
    register, make, points = JOBS[job]
    result = register(make(), make())
    assert error(result, points, points) < baseline(job)[1]
    assert result.quality.verdict == "good"


@every_job
def test_there_and_back_returns_to_the_start(job):
    (register, make, points), (there, tolerance) = JOBS[job], baseline(job)
    np.testing.assert_allclose(there.to_moving(there.to_fixed(points)), points, atol=0.01)
    assert error(register(make(bend), make()), there.to_fixed(points), points) < 3 * tolerance


GRID = np.indices((12, 12, 1)).reshape(3, -1).T * 3.0
DEGENERATE = {
    "flat": GRID,
    "straight": np.outer(np.arange(50), [1.0, 2, 3]),
    "along an axis": np.outer(np.arange(50), [0, 0, 1.0]),
    "four points": np.array([[0.0, 0, 0], [9, 0, 0], [0, 7, 0], [0, 0, 5]]),
    "duplicated": np.repeat(TREE.positions[::20], 30, axis=0),
    "one point many times": np.ones((50, 3)),
    "two clumps": np.repeat([[0.0, 0, 0], [50, 0, 0]], 25, axis=0)
    + np.random.default_rng(0).normal(size=(50, 3)) * 1e-6,
    "microscopic": TREE.positions[::5] * 1e-9,
    "a stray point far away": np.vstack([TREE.positions[::5], [1e5, 0, 0]]),
}


@pytest.mark.parametrize("register", [anatreg.register_vessels, anatreg.register_shapes])
@pytest.mark.parametrize("name", DEGENERATE)
def test_degenerate_inputs_give_a_sane_result_or_a_clear_error(register, name, tmp_path):
    points = DEGENERATE[name]
    size = np.linalg.norm(points.std(axis=0))
    shifted = points + 0.02 * size
    is_a_line = name in ("straight", "along an axis", "two clumps")
    if name == "one point many times" or (is_a_line and register is anatreg.register_shapes):
        with pytest.raises(anatreg.InputError, match="moving point array"):
            register(points, shifted)
        return
    result = register(points, shifted)
    assert error(result, points, shifted) < 0.1 * size
    assert result.quality.jacobian_range[0] > 0
    assert np.isfinite(result.expected_error(shifted)).all()
    result.save(tmp_path)
    assert "NaN" not in (tmp_path / "report.json").read_text()
