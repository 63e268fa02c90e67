"""Landmark lists in every form, and how two of them pair up."""

import json

import numpy as np
import pytest

from anatreg.errors import InputError
from anatreg.files.landmarks import load_landmark_pairs, load_landmarks
from anatreg.files.markups import read_markups_file

LPS = [[1.5, -2.25, 3], [-40, 50.5, 1200.125]]
NEW_FCSV = "# Markups fiducial file version = 4.11\n{}# columns = id,x,y,z,ow,ox,oy,oz,vis,sel,lock,label,desc\n"
FCSV_ROWS = '1,{},3,0,0,0,1,1,1,0,"A, left",,\n2,{},1200.125,0,0,0,1,1,1,0,B,,,2,0\n'
FCSV_LPS, FCSV_RAS = FCSV_ROWS.format("1.5,-2.25", "-40,50.5"), FCSV_ROWS.format("-1.5,2.25", "40,-50.5")


def markups(points, space="LPS", **more):
    entries = [{"label": label, "position": at} if at else {"label": label} for label, at in points.items()]
    return json.dumps({"markups": [{"type": "Fiducial", "coordinateSystem": space, "controlPoints": entries, **more}]})


SAME_POINTS = {
    "lps.mrk.json": markups(dict(zip("AB", LPS, strict=True))),
    "ras.MRK.JSON": markups({"A": [-1.5, 2.25, 3], "B": [40, -50.5, 1200.125]}, "RAS"),
    "lps.fcsv": NEW_FCSV.format("# CoordinateSystem = LPS\n") + FCSV_LPS,
    "one.fcsv": NEW_FCSV.format("# CoordinateSystem = 1\n") + FCSV_LPS,
    "unstated.fcsv": NEW_FCSV.format("") + FCSV_LPS,
    "zero.fcsv": NEW_FCSV.format("# CoordinateSystem = 0\n") + FCSV_RAS,
    "slicer3.fcsv": "# columns = label,x,y,z,sel,vis\nA,-1.5,2.25,3,1,1\nB,40,-50.5,1200.125,1,1\n",
    "exported.csv": "label,r,a,s,defined\nA,-1.5,2.25,3,1\nB,40,-50.5,1200.125,1\n",
    "reordered.csv": "S (mm), P (mm), L (mm)\n3, -2.25, 1.5\n1200.125, 50.5, -4e1\n",
    "german.csv": "\ufeffPunkte;;;\r\n\r\nName;X;Y;Z\r\nÄ;1,5;-2,25;3\r\n;;;\r\nB;-40;50,5;1200,125\r\n",
    "titled.csv": "Picked in RAS\nx,y,z\n-1.5,2.25,3\n40,-50.5,1200.125",
    "lower case.csv": "# space: ras\nx,y,z\n-1.5,2.25,3\n40,-50.5,1200.125",
    "in a column.csv": "x,y,z,frame\n-1.5,2.25,3,Ras\n40,-50.5,1200.125,RAS",
    "in a heading.csv": "x,y,z,coordinates_in_RAS\n-1.5,2.25,3\n40,-50.5,1200.125",
    "only a label.csv": "label,x,y,z\nRAS,1.5,-2.25,3\nextras,-40,50.5,1200.125",
    "spaced.txt": "# r a s\n  -1.5   2.25 3\n# next 1 2 3\n40 -50.5 1200.125 \n",
    "with colours.xyz": "1.5 -2.25 3 255 0 0\n-40 50.5 1200.125 0 255 0\n",
    "bare.tsv": "1.5\t-2.25\t3\n-40\t50.5\t1200.125\n",
    "labelled.csv": "# picked twice\nA,1.5,-2.25,3\nB,-40,50.5,1200.125\n",
}
REFUSED = {
    "nan.csv": ("l,p,s\n1,2,3\n1,NaN,3\n", "Line 3 .*'NaN'"),
    "short.csv": ("l,p,s\n1,2\n", "Line 2 .*not a plain number"),
    "split.csv": ("l,p,s\n1,5,2,5,3,5\n", "more cells than the header"),
    "thousands.csv": ('l,p,s\n"1,234",2,3\n', "decimals or thousands"),
    "both.csv": ("r,a,s,l,p\n1,2,3,4,5\n", "both the columns"),
    "mixed.csv": ("x,y,z,space\n1,2,3,RAS\n1,2,3,LPS\n", "both RAS and LPS"),
    "contrary.csv": ("l,p,s,space\n1,2,3,RAS\n", "both RAS and LPS"),
    "inches.mrk.json": (markups({"A": [1, 2, 3]}, coordinateUnits="in"), "unit 'in'"),
    "twice.csv": ("x,y,z,x,y,z\n1,2,3,4,5,6\n", "several columns named x"),
    "numbered.csv": ("1,2,3,4\n2,5,6,7\n", "which columns"),
    "voxels.csv": ("i,j,k\n1,2,3\n", "which columns"),
    "total.csv": ("label,l,p,s\nA,1,2,3\nTotal,1,2,3\n", "Line 3 .*'Total'"),
    "empty.csv": ("l,p,s\n", "holds no landmarks"),
    "headless.fcsv": (FCSV_LPS, "may be in RAS or LPS"),
    "ijk.fcsv": (NEW_FCSV.format("# CoordinateSystem = 2\n") + FCSV_LPS, "coordinate system '2'"),
    "cut.mrk.json": (SAME_POINTS["lps.mrk.json"][:-9], "as markups: Expecting"),
    "flat.mrk.json": (markups({"A": [1, 2]}), "size 2"),
    "nan.mrk.json": (markups({"A": [1, 2, np.nan]}), "NaN"),
    "points.xlsx": ("PK", "not of a type"),
}


def saved(path, text):
    path.write_bytes(text.encode())
    return path


def paired(folder, moving, fixed):
    sides = {"moving": moving, "fixed": fixed}
    paths = [saved(folder / f"{name}.mrk.json", markups(points)) for name, points in sides.items()]
    pairs = load_landmark_pairs(*paths, "LPS")
    return list(zip(pairs.moving[:, 2], pairs.fixed[:, 2], strict=True))


def at(height):
    return [0, 0, height]


@pytest.mark.parametrize("name", SAME_POINTS)
def test_every_form_gives_the_same_points_whatever_space_arrays_are_in(tmp_path, name):
    assert load_landmarks(saved(tmp_path / name, SAME_POINTS[name]), "fixed", "RAS").positions.tolist() == LPS


@pytest.mark.parametrize("name", REFUSED)
def test_an_unclear_file_is_refused_with_its_name_and_the_cause(tmp_path, name):
    text, cause = REFUSED[name]
    with pytest.raises(InputError, match=cause) as refusal:
        load_landmark_pairs(saved(tmp_path / name, text), np.zeros((1, 3)), "LPS")
    assert name in str(refusal.value)


@pytest.mark.parametrize("unit", ["um", ["um", "UCUM", "micrometer"]])
def test_micrometres_become_millimetres_and_are_written_back_as_micrometres(tmp_path, unit):
    path = saved(tmp_path / "small.mrk.json", markups({"A": [1000, 2000, 500]}, coordinateUnits=unit))
    assert load_landmarks(path, "fixed", "LPS").positions.tolist() == [[1, 2, 0.5]]
    read_markups_file(path).write_moved(path, lambda points: points + 1)
    assert json.loads(path.read_text())["markups"][0]["controlPoints"][0]["position"] == [2000, 3000, 1500]


def test_a_file_in_another_encoding_is_refused_with_the_remedy(tmp_path):
    (tmp_path / "old.csv").write_bytes("label,l,p,s\né,1,2,3\n".encode("cp1252"))
    with pytest.raises(InputError, match="CSV UTF-8"):
        load_landmarks(tmp_path / "old.csv", "fixed", "LPS")


def test_the_same_labels_pair_in_any_order_and_case(tmp_path):
    assert paired(tmp_path, {"apex": at(1), "Hilum": at(2)}, {"hilum": at(20), "Apex": at(10)}) == [(1, 10), (2, 20)]


def test_other_labels_pair_by_order(tmp_path):
    assert paired(tmp_path, {"F-2": at(1), "F-1": at(2)}, {"G-1": at(10), "G-2": at(20)}) == [(1, 10), (2, 20)]


def test_an_unplaced_point_drops_its_pair_and_shifts_no_other(tmp_path):
    moving, fixed = {"a": None, "b": at(2), "c": at(3)}, {"x": at(10), "y": at(20), "z": None}
    assert paired(tmp_path, moving, fixed) == [(2, 20)]


@pytest.mark.parametrize(
    ("fixed", "cause"),
    [({"a": at(1)}, "has 2 landmarks and .* has 1"), ({"b": at(2), "c": at(1)}, "neither by label nor by order")],
)
def test_lists_that_do_not_pair_up_are_refused(tmp_path, fixed, cause):
    with pytest.raises(InputError, match=f"moving.mrk.json .*{cause}"):
        paired(tmp_path, {"a": at(1), "b": at(2)}, fixed)


def test_arrays_are_in_the_space_given():
    assert load_landmark_pairs([[1, 2, 3]], [[4, 5, 6]], "RAS").fixed.tolist() == [[-4, -5, 6]]


@pytest.mark.parametrize(
    ("fixed", "cause"),
    [(None, "give the fixed landmarks too"), ([1, 2, 3], r"shape \(N, 3\)"), ([[1, np.inf, 3]], "NaN or infinite")],
)
def test_a_bad_or_missing_array_is_refused(fixed, cause):
    with pytest.raises(InputError, match=cause):
        load_landmark_pairs(np.zeros((1, 3)), fixed, "LPS")
