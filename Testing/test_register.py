"""`anatreg.register` and its command: the forms of a side, pairing, kinds, figures and refusals."""

import csv
import json
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import SimpleITK as sitk
from PIL import Image
from small_anatomy import TREE, ball, listing, oblique_image

import anatreg
from anatreg import colours
from anatreg.cli import main
from anatreg.cohort.job import _fingerprint
from anatreg.cohort.pairs import Pair
from anatreg.files.exports import structure_rows, write_html, write_table
from anatreg.files.folders import structure_files
from anatreg.files.inputs import load_named_structures, load_structure
from anatreg.files.report import report_of
from anatreg.files.segments import Segment, segment_header
from anatreg.files.sides import load_whole_sides
from anatreg.geometry.kinds import is_vessel_tree
from anatreg.geometry.polylines import polyline_model
from anatreg.geometry.surface_sampling import sample_surface
from anatreg.geometry.surfaces import surface_of
from anatreg.geometry.triangles import vertices_of
from anatreg.phantoms.liver import liver_with_veins
from anatreg.phantoms.tubes import rasterise_tree
from anatreg.phantoms.vessels import vessel_tree
from anatreg.progress import silent

BALLS = {"left": ([13, 0, 0], 11), "right": ([-13, 0, 0], 8)}
SHIFT = np.array([0, -5, 0])
QUICK = ["--stop-at", "rigid", "--mode", "mixture"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def mask(inside):
    return oblique_image(lambda points: inside(points).astype(np.uint8), (70, 70, 70), (1.0, 1.0, 1.0))


def balls(shift=0):
    return {name: mask(lambda p, shape=shape: ball(p - shift, *shape)) for name, shape in BALLS.items()}


def label_map(labels, names=(), shift=0):
    first, second = balls(shift).values()
    image = labels[0] * first + labels[1] * second
    for key, value in segment_header([Segment(*one) for one in zip(labels, (0, 0), names, strict=False)]).items():
        image.SetMetaData(key, value)
    return image


def write_folder(name, masks):
    Path(name).mkdir()
    for file_name, image in masks.items():
        sitk.WriteImage(image, f"{name}/{file_name}")
    return Path(name)


def write_sides():
    before, after, empty = balls(), balls(SHIFT), mask(lambda p: p[..., 0] > 1e3)
    write_folder(
        "a",
        {
            "left.nii.gz": before["left"],
            "right.nrrd": before["right"],
            "=1+1.mha": before["left"],
            "brain.nii.gz": empty,
        },
    )
    write_folder("b", {"Left.seg.nrrd": after["left"], "RIGHT.nii": after["right"], "brain.nii.gz": empty})
    Path("a/README.txt").write_text("Segmented on a Tuesday.")
    Path("a/statistics.json").write_text("{}")
    Path("b/._Left.seg.nrrd").write_text("from a Mac")


def paired(moving, fixed, segments=(None, None)):
    return load_whole_sides(moving, fixed, segments, "LPS", silent)


def voxel_counts(parts):
    return {name: int(sitk.GetArrayViewFromImage(part.data).sum()) for name, part in parts.items()}


def test_two_folders_pair_by_file_name_and_the_rest_is_listed(capsys):
    write_sides()
    assert main(["register", "a", "b", "--output", "out", "--treat", "right=measure", *QUICK]) == 0
    report = json.loads(Path("out/report.json").read_text("utf-8"))
    assert [(one["name"], one["kind"], one["role"]) for one in report["structures"]] == [
        ("left", "organ", "fit"),
        ("right", "organ", "measure"),
    ]
    assert (report["kind"], report["format_version"]) == ("register", 1)
    assert report["unpaired"] == {"moving": ["=1+1"], "fixed": []}
    assert all(any(word in note for note in report["notes"]) for word in ("brain", "README.txt", "=1+1"))
    assert "organ, only measured" in capsys.readouterr().out
    assert sitk.ReadTransform("out/transform.h5").TransformPoint((13, -5, 0)) == pytest.approx((13, 0, 0), abs=0.3)


def test_a_folder_of_dicom_slices_is_no_folder_of_structures():
    folder = write_folder("scan", {})
    for name in ("IM1", "IM2"):
        (folder / name).write_bytes(bytes(128) + b"DICM")
    (folder / "notes.txt").write_text("1 2 3")
    assert structure_files(folder) is None
    (folder / "IM2").unlink()
    assert structure_files(folder) == {"notes": folder / "notes.txt"}


@pytest.mark.parametrize(
    ("moving", "fixed", "names"),
    [
        (label_map([1, 2], ["left", "right"]), label_map([7, 1], ["Left", "right"]), ["left", "right"]),
        (label_map([3, 4]), label_map([3, 4]), ["3", "4"]),
        (label_map([3, 4], ["left", "right"]), label_map([3, 4]), ["left", "right"]),
        (label_map([3, 4]), label_map([3, 4], ["left", "right"]), ["left", "right"]),
        (balls(), label_map([2, 1], ["left", "right"]), ["left", "right"]),
        (balls()["left"], 255 * balls()["left"], ["1"]),
        (balls()["left"], {"left": balls()["left"]}, ["left"]),
    ],
)
def test_structures_pair_by_name_or_else_by_label(moving, fixed, names):
    sides = paired(moving, fixed)
    assert list(sides.moving) == names
    assert voxel_counts(sides.moving) == voxel_counts(sides.fixed)


def test_one_structure_chosen_on_each_side_pairs_whatever_its_name():
    sides = paired(balls(), label_map([1, 2], ["x", "y"]), ("right", "y"))
    assert voxel_counts(sides.moving) == voxel_counts(sides.fixed) != {}


@pytest.mark.parametrize(
    ("words", "causes"),
    [
        ("a other", ["left", "right", "spleen"]),
        ("a twice", ["left_lung.nii.gz", "Left lung.nrrd"]),
        ("a nothing", ["nothing holds neither"]),
        ("a broken", ["left.nii.gz"]),
        ("a b --treat lefft=rigid", ["'lefft'", "left, right"]),
        ("a b --treat left=bone", ["'bone'", "organ, vessels, rigid, measure"]),
        ("a b --treat left", ["NAME=HOW"]),
        ("a b --treat *=measure", ["none is left to fit"]),
        ("a b --segment brain", ["brain.nii.gz is empty"]),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, capfd, words, causes):
    write_sides()
    one = balls()["left"]
    write_folder("other", {"spleen.nrrd": one})
    write_folder("twice", {"left_lung.nii.gz": one, "Left lung.nrrd": one})
    write_folder("nothing", {})
    (write_folder("broken", {"right.nrrd": one}) / "left.nii.gz").write_text("cut short")
    before = listing(tmp_path)
    assert main(["register", *words.split(), "--output", "new/out"]) == 2
    (message,) = capfd.readouterr().err.splitlines()
    assert [cause for cause in causes if cause not in message] == []
    assert listing(tmp_path) == before


def taken_for_vessels(*sources):
    structures = [load_structure(source, role="moving") for source in sources]
    return is_vessel_tree(structures, list(map(surface_of, structures)))


def test_each_structure_is_an_organ_or_a_tree_by_its_shape():
    masks = liver_with_veins().moving
    liver, vein = masks["liver"], masks["portal vein"]
    tunnelled = liver * (
        sitk.Resample(sitk.BinaryDilate(vein, [1] * 3), liver, interpolator=sitk.sitkNearestNeighbor) == 0
    )
    wall = mask(lambda p: ball(p, 0, 30) & ~ball(p, 0, 27) & (p[..., 2] < 15))
    cloud = sample_surface(surface_of(load_structure(liver, role="moving")), 3000).positions
    patch = cloud[cloud[:, 1] < -30] + np.random.default_rng(0).normal(0, 1, cloud[cloud[:, 1] < -30].shape)
    speck = sitk.GetImageFromArray(np.pad(np.ones((1, 1, 6), np.uint8), 1))
    lines = polyline_model(TREE.positions, TREE.edges)
    for organ in (liver, tunnelled, wall, masks["gallbladder"], cloud, patch, speck):
        assert not taken_for_vessels(organ, organ)
    bark = vertices_of(surface_of(load_structure(vein, role="moving")))
    for tree in (vein, rasterise_tree(TREE, 0.6), lines, TREE.positions, vessel_tree().positions, bark):
        assert taken_for_vessels(tree, tree)
    assert not taken_for_vessels(liver, lines)  # curves traced on its surface
    assert taken_for_vessels(patch, vein)


def test_the_user_can_overrule_the_kind():
    tube = mask(lambda p: (np.hypot(p[..., 0], p[..., 1] - p[..., 2] ** 2 / 60) < 5) & (abs(p[..., 2]) < 25))
    sides = [{"aorta": tube}] * 2
    kinds = [
        anatreg.register(*sides, stop_at="rigid", treat=treat).quality.structures["aorta"].kind
        for treat in ({}, {"aorta": "vessels"})
    ]
    assert kinds == ["organ", "vessels"]
    with pytest.raises(anatreg.InputError, match="for the kind register"):
        anatreg.register_shapes(*sides, treat={"aorta": "rigid"})


@pytest.fixture(scope="module")
def grown():
    """One ball moves by 5 mm, and the other also grows from a radius of 8 mm to 9."""
    moving, fixed = balls(), balls(SHIFT) | {"right": mask(lambda p: ball(p - SHIFT, [-13, 0, 0], 9))}
    return anatreg.register(*({"<b>left": side["left"], "=right": side["right"]} for side in (moving, fixed)))


def test_the_figures_of_a_structure_are_those_of_its_geometry(grown):
    moved, larger = grown.quality.structures.values()
    assert moved.before.dice == pytest.approx(1 - 3 * 5 / (4 * 11) + 5**3 / (16 * 11**3), abs=0.01)  # of two spheres
    assert moved.before.mean_surface_distance == pytest.approx(5 / 2, abs=0.1)
    assert moved.before.hd95 == pytest.approx(0.95 * 5, abs=0.15)
    assert min(moved.after.dice, larger.after.dice, larger.matched_moving, larger.matched_fixed) > 0.95
    volumes = larger.before.volume, larger.after.volume, larger.fixed_volume
    assert volumes == pytest.approx(4 / 3 * np.pi * np.array([8, 9, 9]) ** 3, rel=0.04)


def test_the_page_and_the_table_list_each_structure_and_its_name_stays_text(grown):
    report = json.loads(json.dumps(report_of(grown)))
    write_html("page.html", report, {})
    write_table("table.csv", report)
    page = Path("page.html").read_text("utf-8")
    assert "<b>" not in page
    assert all(f"<td>{cell}</td>" in page for cell in ["&lt;b&gt;left", *structure_rows(report)[1][1:]])
    assert "'=right: Dice" in [row[0] for row in csv.reader(Path("table.csv").read_text("utf-8-sig").splitlines())]


def test_each_structure_has_its_own_colour_in_the_picture(grown):
    grown.save("out")
    with Image.open("out/overlay.png") as picture:
        front = np.asarray(picture, float)[600:1000, :480]
    for number, half in enumerate((front[:, 240:], front[:, :240])):  # the patient's left is on the right
        ink = (255 - half).sum(axis=(0, 1))
        likeness = [np.corrcoef(ink, 255 - np.array(colours.of_structure(one)))[0, 1] for one in range(2)]
        assert likeness[number] > 0.95 > likeness[1 - number]
    assert len({colours.of_structure(number) for number in range(120)}) == 120


def test_a_batch_gives_a_row_for_each_structure():
    write_sides()
    Path("pairs.csv").write_text(
        "name,kind,moving,fixed,treat\none,register,a,b,right=measure|rib*=rigid\nbad,register,a,b,right\n"
    )
    assert main(["batch", "pairs.csv", "--output", "out", *QUICK]) == 3
    rows = list(csv.DictReader(Path("out/structures.csv").read_text("utf-8-sig").splitlines()))
    assert [(row["structure"], row["role"]) for row in rows] == [
        ("left", "fit"),
        ("right", "measure"),
        ("'=1+1", "only moving"),
    ]
    assert float(rows[0]["dice_before"]) < 0.7 < 0.95 < float(rows[0]["dice_after"])
    page = Path("out/summary.html").read_text("utf-8")
    assert all(text in page for text in ("organ, only measured", "NAME=HOW", "No structure has a name like"))


def test_a_batch_notices_a_renamed_structure():
    write_sides()
    pair = Pair("one", "register", {"moving": Path("a"), "fixed": Path("b")})
    before = _fingerprint(pair)
    Path("a/right.nrrd").rename("a/spleen.nrrd")
    assert _fingerprint(pair) != before


@pytest.mark.parametrize("voxel_type", [np.uint8, np.int16, np.float32])
def test_many_segments_are_cropped_without_a_whole_volume_for_each(voxel_type):
    voxels, rng = np.zeros((200, 160, 160), voxel_type), np.random.default_rng(0)
    corners = [(0, 0, 0), (194, 154, 154), *rng.integers(0, 150, (10, 3))]
    for label, (k, j, i) in enumerate(corners, start=1):
        voxels[k : k + 6, j : j + 6, i : i + 6] = 3 * label * (rng.random((6, 6, 6)) < 0.7)
    image = sitk.GetImageFromArray(voxels)

    def trace_the_masks(stage, done):
        if not tracemalloc.is_tracing():
            tracemalloc.start()

    try:
        structures = load_named_structures(image, role="moving", progress=trace_the_masks)[0]
        assert tracemalloc.get_traced_memory()[1] < voxels.size / 4
    finally:
        tracemalloc.stop()
    assert len(structures) == len(corners)
    for name, structure in structures.items():
        found = np.argwhere(sitk.GetArrayViewFromImage(structure.data)) + structure.data.GetOrigin()[::-1]
        np.testing.assert_array_equal(found, np.argwhere(voxels == int(name)))


def test_progress_only_rises_and_every_stage_can_be_cancelled():
    sides, seen = (label_map([1, 2]), label_map([1, 2], shift=SHIFT)), []
    result = anatreg.register(*sides, progress=lambda *report: seen.append(report))
    shares = [done for _, done in seen]
    assert (np.diff(shares) > -1e-9).all()
    assert shares[-1] == 1
    for last in {stage for stage, _ in seen}:

        def cancel(stage, done, last=last):
            if stage == last:
                raise anatreg.CancelledError(stage)

        with pytest.raises(anatreg.CancelledError, match=last):
            anatreg.register(*sides, progress=cancel)
    with pytest.raises(anatreg.CancelledError, match="Measuring"):
        result.measure(partial(cancel, last="Measuring"))
    assert result.measure() is result.quality
