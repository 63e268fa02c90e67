"""The steps of building an atlas, each without a registration."""

from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from vtkmodules.vtkFiltersCore import vtkAppendPolyData, vtkReverseSense
from vtkmodules.vtkFiltersSources import vtkCubeSource, vtkCylinderSource, vtkSphereSource

from anatreg.atlas.entries import GOOD, LOOK, Entry, entries_of, with_doubts
from anatreg.atlas.snapping import snapped
from anatreg.atlas.statistics import aligned_shapes, mean_shape, principal_modes, rms
from anatreg.atlas.subjects import common_structures, most_typical, named_subjects, picked, survey
from anatreg.atlas.template import Template
from anatreg.atlas.voting import voted_surfaces, votes_of, voting_grids
from anatreg.cohort.resuming import fingerprint_of
from anatreg.errors import InputError
from anatreg.geometry.mesh_surface import mesh_surface
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.triangles import arrays_of, pieces_of, vertices_of
from anatreg.transform.warp import Warp


@pytest.fixture(autouse=True)
def small(monkeypatch):
    monkeypatch.setattr("anatreg.atlas.template.FACES", 3000)


def sphere(radius=20, **more):
    return vtkSphereSource(radius=radius, theta_resolution=40, phi_resolution=40, **more)()


def together(*meshes):
    return vtkAppendPolyData()(list(meshes))


def template_of(*meshes):
    return Template.from_surfaces({str(number): mesh_surface(one) for number, one in enumerate(meshes)})


def radii(vertices):
    return np.linalg.norm(vertices, axis=1)


def test_a_vote_drops_an_island_that_only_the_first_subject_has():
    template = template_of(first := together(sphere(), sphere(6, center=(32, 0, 0))))
    members = [{"0": SimpleNamespace(surface=mesh_surface(one))} for one in (first, sphere(), sphere())]
    results = [SimpleNamespace(warp=Warp(np.eye(4)), fixed=SimpleNamespace(members=one)) for one in members]
    vertices, faces = arrays_of(voted_surfaces(template, [votes_of(one, template) for one in results])["0"])
    assert pieces_of(template.faces).max() == 1 and pieces_of(faces).max() == 0
    assert radii(vertices) == pytest.approx(20, abs=0.7)


def test_an_open_tube_and_a_thin_shell_keep_their_mesh():
    tube = vtkCylinderSource(radius=15, height=40, resolution=30, capping=False)()
    assert list(voting_grids(template_of(sphere(), tube, together(sphere(), vtkReverseSense()(sphere(19)))))) == ["0"]


def test_a_coarse_mesh_is_split_so_that_it_can_bend():
    assert len(template_of(vtkCubeSource()()).faces) > 700


def test_snapping_takes_each_wall_of_a_shell_to_its_own_and_leaves_what_is_unseen():
    template = template_of(together(sphere(20), vtkReverseSense()(sphere(19))))
    samples = sample_surface(mesh_surface(together(sphere(20.9), vtkReverseSense()(sphere(19.9)))), 20_000)
    vertices, matched = snapped(template, template.vertices, [samples.only(samples.positions[:, 2] > 0)])
    seen, unseen, shifts = (
        template.vertices[:, 2] > 6,
        template.vertices[:, 2] < -14,
        radii(vertices) - radii(template.vertices),
    )
    assert shifts[seen] == pytest.approx(0.9, abs=0.2) and matched[seen].all()
    assert shifts[unseen] == pytest.approx(0, abs=0.05) and not matched[unseen].any()


def test_the_mean_lies_at_the_mean_pose_and_does_not_shrink():
    template = template_of(sphere())
    shape = template.vertices * [1, 1.5, 2]
    turns = Rotation.from_euler("z", [[-50], [0], [50]], degrees=True).as_matrix()
    shapes = shape @ turns + [[[9, 0, 0]], [[0, 0, 0]], [[0, 0, 0]]]
    assert np.allclose(mean_shape(shapes, shapes[0], template.areas), shape + np.array([3, 0, 0]), atol=0.1)


def test_size_is_a_mode_unless_it_is_ignored():
    template = template_of(sphere())
    shapes = template.vertices * np.array([0.9, 1, 1.1])[:, None, None]
    kept, ignored = (principal_modes(aligned_shapes(shapes, template, one), template.areas) for one in (False, True))
    assert [kept.deviations[0], rms(kept.vectors[0], template.areas)] == pytest.approx([2, 2], rel=0.01)
    assert np.abs(kept.scores[:, 0]) == pytest.approx([1, 0, 1], abs=1e-6) and ignored.deviations[0] < 1e-6


def test_the_first_template_is_a_typical_subject_with_a_surface():
    meshes = {"points": vertices_of(sphere(20)), "tiny": sphere(2), "small": sphere(18), "middling": sphere(20)}
    subjects = named_subjects(meshes | {"large": sphere(23), "huge": sphere(90)}, None, "LPS")
    assert most_typical({one.name: survey(one)["structures"] for one in subjects}) == "middling"


def test_the_atlas_takes_the_structures_that_most_subjects_have():
    surveys = [{"Liver": 1, "spleen": 2}, {"spleen": 3, "liver": 4, "stent": 5}, {"liver": 6}]
    names = common_structures(surveys)
    assert names == ["liver", "spleen"]
    assert list(picked(surveys[1], names).values()) == [4, 3]
    with pytest.raises(InputError, match="lacks spleen"):
        picked(surveys[2], names)
    names = common_structures([{"first": 1}, {"second": 2}, {"1": 3}, surveys[0]])
    assert list(picked({"first": 1}, names).values()) == [1]
    with pytest.raises(InputError, match="several structures"):
        picked(surveys[0], names)


def test_files_of_one_name_go_by_their_folders():
    paths = [Path("study", patient, "masks/liver.nii.gz") for patient in ("p1", "p2", "p3")]
    assert [one.name for one in named_subjects(paths, None, "LPS")] == ["p1", "p2", "p3"]


def test_a_mesh_in_memory_counts_by_its_contents():
    assert fingerprint_of(sphere()) == fingerprint_of(sphere()) != fingerprint_of(sphere(21))


def reasons(changes, ignore_size=False):
    usable = {"verdict": "check", "reason": "Why.", "coverage": 0.9, "size": 80, "fit_distance": 1, "notes": []}
    fits = {number: usable | one for number, one in enumerate(changes)}
    return [one.reason for one in entries_of(fits, ignore_size).values()]


def test_a_failed_or_partial_subject_is_left_out():
    usable, failed, partial = reasons([{}, {"verdict": "failed"}, {"coverage": 0.4}])
    assert not usable and "Why." in failed and "40%" in partial


def test_a_subject_of_quite_another_size_is_left_out_unless_sizes_vary_widely_or_are_ignored():
    adults, growing = ([{"size": one} for one in sizes] for sizes in ((79, 80, 81, 100, 40), (60, 80, 100, 120, 40)))
    *usual, odd = reasons(adults)
    assert not any(usual) and "0.5 times" in odd
    assert not any(reasons(growing) + reasons(adults, ignore_size=True))


@pytest.mark.parametrize(
    ("change", "word"),
    [({"distance_from_mean": 30}, "far"), ({"fit_distance": 2}, "loosely"), ({"coverage": 0.8}, "guessed")],
)
def test_only_a_subject_that_stands_out_is_one_to_look_at(change, word):
    alike = [Entry("", GOOD, fit_distance=0.5, coverage=0.98, distance_from_mean=far) for far in (10, 10, 10, 10, 12)]
    *usual, odd = with_doubts([*alike, replace(alike[0], **change)])
    assert usual == alike and odd.status == LOOK and word in odd.reason
