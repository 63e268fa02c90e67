"""The fast engine against the plain equations."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from dense_reference import DenseMixture
from scipy.spatial.transform import Rotation

from anatreg.clouds.cloud import Cloud, columns
from anatreg.clouds.clusters import Clusters
from anatreg.devices import CPU
from anatreg.points import Orientation, OrientedPoints
from anatreg.priors.elastic import LAME, ElasticBody
from anatreg.priors.field import Field
from anatreg.priors.interior import Interior
from anatreg.priors.local import WAVELENGTH, LocalField, LocalKernel
from anatreg.priors.spectrum import Spectrum
from anatreg.priors.waves import AFFINE_TERMS, Box, SplineMap, Waves
from anatreg.solver.conjugate_gradients import Solver
from anatreg.solver.em import EM
from anatreg.solver.state import State
from anatreg.terms.components import Components
from anatreg.terms.mixture import Mixture, Resolution, turned_directions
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


class StillDirections(Mixture):
    def springs(self, displacements, jacobians, iteration):
        return super().springs(displacements, lambda: torch.eye(3)[..., None], iteration)


def fast(method):
    positions = columns(CENTRES.positions, CPU)
    waves = Waves(Box.around(positions, 3 * WIDTH), 0.4 * WIDTH)
    gaussian = AMPLITUDE * (2 * np.pi * WIDTH**2) ** 0.75 * np.exp(-((waves.wavenumbers * WIDTH) ** 2) / 4)
    deviations = np.r_[1, STRAIN, STRAIN, STRAIN, gaussian.clip(1e-9)]
    clusters = Clusters.around(positions, positions)
    solver = Solver(Field(waves, positions), deviations, clusters)
    level = Resolution(Cloud.of(CENTRES, CPU), Cloud.of(DATA, CPU), torch.ones(1), torch.zeros(1, 1), torch.ones(1))
    components = Components.initial(len(CENTRES), torch.tensor([SIGMA]), False)
    settings, at_rest = replace(METHODS[method], **NO_APPROXIMATIONS), torch.zeros(3, len(deviations))
    state = State(waves, at_rest, at_rest, None, LocalKernel.none(CPU), torch.zeros(3, 0))
    return EM([StillDirections(level, clusters, components, settings, is_whole=True)], solver, state, settings)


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
    mixture, em = dense(gaussian=method == "cpd"), fast(method)
    for _ in range(12):
        mixture.iterate()
        em.iterate()
    assert np.abs(mixture.moved - CENTRES.positions).max() > 0.1
    np.testing.assert_allclose(CENTRES.positions + em.displacements.T.numpy(), mixture.moved, atol=5e-4)
    np.testing.assert_allclose(em.terms[0].components.variances, mixture.variance, rtol=2e-3)
    if method == "hdmm":
        assert np.ptp(mixture.nu) > 1 and np.ptp(mixture.kappa) > 1
        np.testing.assert_allclose(em.terms[0].components.nu, mixture.nu, rtol=0.01)
        np.testing.assert_allclose(em.terms[0].components.kappa, mixture.kappa, rtol=0.01, atol=0.02)


@pytest.mark.parametrize("orientation", [Orientation.TANGENT, Orientation.NORMAL])
def test_tangents_turn_with_the_jacobian_and_normals_with_its_inverse_transpose(orientation):
    solver, generator = fast("hdmm").solver, torch.Generator().manual_seed(0)
    parameters = solver.deviations * torch.randn(3, len(solver.deviations), generator=generator)
    centres = Cloud.of(replace(CENTRES, orientation=orientation), CPU)

    def mapped(points):
        return points + Field(solver.field.waves, columns(points, CPU)).displacements(parameters).T.numpy()

    jacobians = np.stack([mapped(CENTRES.positions + h) - mapped(CENTRES.positions - h) for h in np.eye(3) / 100], -1)
    turns = jacobians if orientation is Orientation.TANGENT else np.linalg.inv(jacobians).swapaxes(1, 2)
    expected = np.einsum("nij,nj->ni", turns, CENTRES.directions)
    expected /= np.linalg.norm(expected, axis=1, keepdims=True)
    assert np.abs(expected - CENTRES.directions).max() > 0.2
    np.testing.assert_allclose(turned_directions(centres, solver.field.jacobians(parameters)).T, expected, atol=0.04)


def test_the_local_kernels_field_is_saved_as_it_was_fitted():
    rng, positions = np.random.default_rng(0), columns(DATA.positions, CPU)
    kernel = LocalKernel(positions[:, ::40], torch.full((6,), 0.1), torch.ones(6))
    coefficients = torch.tensor(rng.normal(size=(3, 6))).float()
    waves = Waves(Box.around(positions, 0.8), WAVELENGTH * 0.1)
    saved = kernel.in_waves(coefficients, waves).numpy() @ waves.at(DATA.positions.T, waves.counts)
    fitted = LocalField(kernel, positions).displacements(coefficients).numpy()
    assert np.linalg.norm(saved - fitted) < 0.03 * np.linalg.norm(fitted)


@cache
def ball():
    places = np.random.default_rng(0).uniform(-1, 1, (1500, 3)).astype(np.float32)
    places = places[np.linalg.norm(places, axis=1) < 1]
    return ElasticBody(Interior(places, np.ones(len(places), np.float32)))


def elastic_energy(linear, keeps_volume=True):
    return ball().energy(((linear - np.eye(3)) @ ball().nodes.T).astype(np.float32), keeps_volume)[0]


def test_a_turn_costs_no_elastic_energy_and_shear_and_growth_cost_what_the_equation_says():
    turn = Rotation.from_rotvec([1, 0.5, -0.3]).as_matrix()
    assert elastic_energy(turn) < 1e-6
    assert elastic_energy(turn @ np.diag([1.1, 0.9, 1])) == pytest.approx(0.02, rel=0.01)
    assert elastic_energy(1.1 * turn) == pytest.approx(0.03 + LAME / 2 * 0.3**2, rel=0.01)
    assert elastic_energy(1.1 * turn, keeps_volume=False) < 1e-6


@pytest.mark.parametrize("keeps_volume", [True, False])
def test_the_elastic_forces_and_stiffness_are_the_energys_derivatives(keeps_volume):
    body = ball()
    state, step = (np.sin(2 * body.nodes.T[::-1] + phase) * size for phase, size in ((0, 0.1), (1, 0.005)))
    ahead, behind = (body.energy(state + sign * step, keeps_volume)[0] for sign in (1, -1))
    assert (ahead - behind) / 4 == pytest.approx((body.energy(state, keeps_volume)[1] * step).sum(), rel=0.02)
    quadratic = step.ravel() @ body.stiffness(keeps_volume) @ step.ravel()
    assert body.energy(step, keeps_volume)[0] == pytest.approx(quadratic, rel=0.02)


def test_the_saved_cubic_spline_is_the_field_that_was_fitted():
    positions = columns(DATA.positions, CPU)
    waves, generator = Waves(Box.around(positions, 0.8), 0.3), torch.Generator().manual_seed(0)
    deviations = torch.tensor(Spectrum.supple().deviations(waves))
    parameters = deviations * torch.randn(3, len(deviations), generator=generator)
    parameters[:, :AFFINE_TERMS] = 0
    fitted, cubic = Field(waves, positions).displacements(parameters), SplineMap(waves, 3, CPU)
    sampler = SplineSampler(torch.tensor((DATA.positions - waves.origin) / waves.spacing).float(), cubic.shape)
    saved = sampler.sample(cubic.coefficients(parameters[:, AFFINE_TERMS:])).T
    assert (saved - fitted).norm() < 0.01 * fitted.norm()
