"""Scenes on slicer-core, which is Slicer's own MRML without Qt."""

import pytest

slicer = pytest.importorskip("slicer", reason="needs slicer-core")

from scene_data import Study, new_scene  # noqa: E402


@pytest.fixture
def scene():
    return new_scene()


@pytest.fixture(scope="session")
def outcome():
    """One real registration, which each test publishes into a scene of its own."""
    study = Study(new_scene())
    return study.workspace.prepare(study.moving, study.fixed, device="cpu").run()


@pytest.fixture
def study(scene, outcome):
    study = Study(scene)
    study.publish(outcome)
    return study
