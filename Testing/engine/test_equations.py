"""The fast engine against the plain equations."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from dense_reference import DenseMixture

from anatreg.clouds.cloud import Cloud, columns
from anatreg.clouds.clusters import Clusters
from anatreg.devices import CPU
from anatreg.points import Orientation, OrientedPoints
from anatreg.priors.field import Field
from anatreg.priors.spectrum import Spectrum
from anatreg.priors.waves import AFFINE_TERMS, Box, SplineMap, Waves
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.level import Level
from anatreg.terms.components import Components
from anatreg.terms.settings import METHODS
from anatreg.transform.lattice import SplineSampler

AMPLITUDE, WIDTH, STRAIN, SIGMA = 0.1, 0.5, 0.1, 0.3
NO_APPROXIMATIONS = {
    "sliding": False,
    "neighbours": 10**6,
    "refresh_every": 1,
    "balancing_rounds": 0,
    "centre_slack": 0,
    "data_slack": 0,
    "shrinkage": 0,
    "momentum": 0,
    "solver_steps": 25,
}


def helix(count, seed, bend):
    rng = np.random.default_rng(seed)
    t = np.linspace(0, 9, count)
    positions = np.c_[0.7 * np.cos(t), 0.7 * np.sin(t), t / 6 - 0.75]
    positions += bend * np.sin(2 * positions[:, ::-1]) + rng.normal(size=positions.shape) * 0.03
    tangents = np.c_[-np.sin(t), np.cos(t), np.full(count, 0.25)] + rng.normal(size=positions.shape) * 0.3
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    return OrientedPoints(positions, tangents, np.ones(count), Orientation.TANGENT)


CENTRES = replace(helix(30, 0, 0.0), weights=np.linspace(1, 2, 30))
DATA = helix(240, 1, 0.12)


def dense(gaussian=False):
    positions, shares = CENTRES.positions, Cloud.of(CENTRES, CPU).weights.double().numpy()
    kernel = AMPLITUDE**2 * np.exp(-((positions[:, None] - positions) ** 2).sum(-1) / (2 * WIDTH**2))
    kernel += 1 + STRAIN**2 * positions @ positions.T
    return DenseMixture(
        positions, CENTRES.directions, shares, DATA.positions, DATA.directions, kernel, SIGMA, 5.0, 1.0, gaussian
    )


class StillDirections(Level):
    def _turned_directions(self):
        return self.centres.directions


def fast(method, kind=StillDirections, centres=CENTRES):
    positions = columns(centres.positions, CPU)
    waves = Waves(Box.around(positions, 3 * WIDTH), 0.4 * WIDTH)
    gaussian = AMPLITUDE * (2 * np.pi * WIDTH**2) ** 0.75 * np.exp(-((waves.wavenumbers * WIDTH) ** 2) / 4)
    deviations = np.r_[1, STRAIN, STRAIN, STRAIN, gaussian.clip(1e-9)]
    clusters = Clusters.around(positions, positions)
    solver = Solver(Field(waves, positions), deviations, clusters)
    clouds = Cloud.of(centres, CPU), Cloud.of(DATA, CPU)
    components = Components.initial(len(centres), SIGMA, False, CPU)
    settings = replace(METHODS[method], **NO_APPROXIMATIONS)
    return kind(*clouds, clusters, solver, torch.zeros(3, len(deviations)), components, settings)


@pytest.mark.parametrize("gaussian", [False, True])
def test_the_objective_improves_at_every_iteration(gaussian):
    mixture = dense(gaussian)
    objectives = [mixture.objective()]
    for _ in range(25):
        mixture.iterate()
        objectives.append(mixture.objective())
    assert np.diff(objectives).min() > 0
    assert objectives[-1] > objectives[0] + 100


@pytest.mark.parametrize("method", ["hdmm", "cpd"])
def test_without_its_approximations_the_engine_follows_the_plain_equations(method):
    mixture, level = dense(gaussian=method == "cpd"), fast(method)
    for _ in range(12):
        mixture.iterate()
        level.iterate()
    assert np.abs(mixture.moved - CENTRES.positions).max() > 0.1
    np.testing.assert_allclose(level.positions.T, mixture.moved, atol=5e-4)
    np.testing.assert_allclose(level.components.variances, mixture.variance, rtol=2e-3)
    if method == "hdmm":
        assert np.ptp(mixture.nu) > 1 and np.ptp(mixture.kappa) > 1
        np.testing.assert_allclose(level.components.nu, mixture.nu, rtol=0.01)
        np.testing.assert_allclose(level.components.kappa, mixture.kappa, rtol=0.01, atol=0.02)


@pytest.mark.parametrize("orientation", [Orientation.TANGENT, Orientation.NORMAL])
def test_tangents_turn_with_the_jacobian_and_normals_with_its_inverse_transpose(orientation):
    level = fast("hdmm", Level, replace(CENTRES, orientation=orientation))
    level.data = replace(level.data, orientation=orientation)
    generator = torch.Generator().manual_seed(0)
    level.parameters = level.solver.deviations * torch.randn(level.parameters.shape, generator=generator)
    level._ahead[0].copy_(level.parameters)

    def mapped(points):
        return points + Field(level.solver.field.waves, columns(points, CPU)).displacements(level.parameters).T.numpy()

    jacobians = np.stack([mapped(CENTRES.positions + h) - mapped(CENTRES.positions - h) for h in np.eye(3) / 100], -1)
    turns = jacobians if orientation is Orientation.TANGENT else np.linalg.inv(jacobians).swapaxes(1, 2)
    expected = np.einsum("nij,nj->ni", turns, CENTRES.directions)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert np.abs(expected - CENTRES.directions).max() > 0.2
    np.testing.assert_allclose(level._turned_directions().T, expected, atol=0.04)


def test_the_waves_of_the_whole_box_absorb_a_field_of_a_small_one_and_stay_still_outside_it():
    small = Waves(Box(np.array([-0.1, -0.4, 0.0]), np.full(3, 0.8), 0), 0.25)
    whole, rng = Waves(Box(np.full(3, -2.0), np.array([4.0, 3.5, 3.7]), 0.8), 0.25), np.random.default_rng(0)
    weights = rng.normal(size=(3, len(small.wavenumbers))) / small.wavenumbers**4
    absorbed = whole.absorb(torch.tensor(np.c_[np.zeros((3, AFFINE_TERMS)), weights]).float(), small).numpy()
    inside = (small.box.low + rng.uniform(0, 0.8, (60, 3))).T
    expected = weights @ small.at(inside, small.counts)
    assert np.linalg.norm(absorbed @ whole.at(inside, whole.counts) - expected) < 0.05 * np.linalg.norm(expected)
    assert np.linalg.norm(absorbed @ whole.at(inside - 1, whole.counts)) < 0.01 * np.linalg.norm(expected)


def test_the_saved_cubic_spline_is_the_field_that_was_fitted():
    positions = columns(DATA.positions, CPU)
    waves, generator = Waves(Box.around(positions, 0.8), 0.3), torch.Generator().manual_seed(0)
    deviations = torch.tensor(Spectrum.supple(len(DATA)).deviations(waves))
    parameters = deviations * torch.randn(3, len(deviations), generator=generator)
    parameters[:, :AFFINE_TERMS] = 0
    fitted, cubic = Field(waves, positions).displacements(parameters), SplineMap(waves, 3, CPU)
    sampler = SplineSampler(torch.tensor((DATA.positions - waves.origin) / waves.spacing).float(), cubic.shape)
    saved = sampler.sample(cubic.coefficients(parameters[:, AFFINE_TERMS:])).T
    assert (saved - fitted).norm() < 0.01 * fitted.norm()
