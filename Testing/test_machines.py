"""What differs between users' machines: the GPU, the installed torch, and the platform. All are simulated."""

import importlib.util
import locale
import re
import runpy
import sys
import tempfile
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from packaging.requirements import Requirement
from small_anatomy import TREE, bend

from anatreg import registration
from anatreg.devices import choose_device, run_on
from anatreg.errors import CancelledError, InputError
from anatreg.files import libraries
from anatreg.files.whole import check_folder, whole_files
from anatreg.geometry.skeleton.bitmap import count_bits
from anatreg.geometry.skeleton.voxels import Voxels

ROOT = Path(__file__).parents[1]
NO_KERNELS = RuntimeError("CUDA error: no kernel image is available for execution on the device\nSee the manual.")


def failing_on_a_gpu(error):
    def work(device):
        if device.type != "cpu":
            raise error
        return "done"

    return work


@pytest.mark.parametrize("error", [NO_KERNELS, NotImplementedError("aten::x"), TypeError("float64"), AssertionError()])
def test_any_failure_of_a_gpu_under_auto_finishes_on_the_cpu(error):
    value, device, note = run_on(torch.device("mps"), "auto", failing_on_a_gpu(error))
    assert (value, device.type) == ("done", "cpu")
    assert re.fullmatch(r"The GPU failed \(.+\), so the job was finished on the CPU.", note)


def test_a_gpu_asked_for_by_name_is_left_only_for_lack_of_memory():
    assert "out of memory" in run_on(torch.device("cuda"), "cuda", failing_on_a_gpu(RuntimeError("out of memory")))[2]
    with pytest.raises(InputError, match=r"cuda failed .*no kernel image"):
        run_on(torch.device("cuda"), "cuda", failing_on_a_gpu(NO_KERNELS))


def test_cancelling_is_no_failure_of_the_gpu():
    with pytest.raises(CancelledError):
        run_on(torch.device("cuda"), "auto", failing_on_a_gpu(CancelledError()))


@pytest.mark.skipif(torch.cuda.is_available(), reason="this GPU works")
def test_a_registration_ends_well_on_a_gpu_that_only_claims_to_be_there(monkeypatch):
    monkeypatch.setattr(registration, "choose_device", lambda name, points: torch.device("cuda"))
    result = registration.register_vessels(TREE.positions, bend(TREE.positions))
    assert result.device == "cpu"
    assert any("The GPU failed" in note for note in result.notes)
    assert np.linalg.norm(result.to_fixed(TREE.positions) - bend(TREE.positions), axis=1).mean() < 1


@pytest.mark.parametrize(("version", "device"), [("2.2.2", "cpu"), ("2.9.1", "cpu"), ("2.10.0", "mps")])
def test_mps_is_used_from_the_torch_that_has_all_operators(monkeypatch, version, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: True)
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    assert choose_device("auto").type == device


@pytest.mark.parametrize(
    ("name", "points", "is_started", "device"),
    [
        ("auto", 12_000, True, "cpu"),
        ("auto", 60_000, True, "cuda"),
        ("auto", 60_000, False, "cpu"),
        ("auto", 2_000_000, False, "cuda"),
        ("cuda", 100, False, "cuda"),
    ],
)
def test_auto_takes_a_gpu_only_for_a_job_that_repays_it(monkeypatch, name, points, is_started, device):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: is_started)
    assert choose_device(name, points).type == device
    assert choose_device("auto").type == "cuda"  # as training asks


def test_a_usual_job_does_not_even_ask_for_a_gpu(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: False)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: pytest.fail("this starts CUDA's driver"))
    assert registration.register_vessels(TREE.positions, bend(TREE.positions)).device == "cpu"


def test_voxel_keys_do_not_overflow_the_small_type_of_the_indices():
    voxels = Voxels(np.ones((200, 20, 20), np.uint8), np.ones(3))
    assert voxels.indices.dtype == np.uint8
    np.testing.assert_array_equal(voxels.keys_of(voxels.indices), voxels.keys)


def test_bits_are_counted_over_a_whole_neighbourhood():
    codes = np.r_[0, 2**27 - 1, np.random.default_rng(0).integers(0, 2**27, 100)]
    assert count_bits(codes).tolist() == [code.bit_count() for code in codes.tolist()]


@pytest.fixture
def slicer_with(tmp_path, monkeypatch):
    """Loads the installer where `tmp_path` holds all packages. Its list `requests` has what was asked of pip."""

    def place_torch(version):
        (tmp_path / "torch/__init__.py").touch()
        (tmp_path / "torch-0.dist-info").mkdir(exist_ok=True)
        (tmp_path / "torch-0.dist-info/METADATA").write_text(f"Name: torch\nVersion: {version}\n")

    def load(version, platform="linux", numpy="2.0.2", newest="2.9.1"):
        (tmp_path / "torch").mkdir()
        (tmp_path / "PyTorchUtils.py").touch()
        if version:
            place_torch(version)
        spec = importlib.util.find_spec("anatreg.gui.installation")
        module = importlib.util.module_from_spec(spec)
        with monkeypatch.context() as loading:
            util = SimpleNamespace(confirmOkCancelDisplay=lambda *texts: True)
            loading.setitem(sys.modules, "slicer", SimpleNamespace(util=util))
            loading.setitem(sys.modules, "slicer.i18n", SimpleNamespace(tr=str))
            loading.setattr(sys, "platform", platform)
            spec.loader.exec_module(module)
        module.sys, module.np, module.requests = SimpleNamespace(modules={}), SimpleNamespace(__version__=numpy), []
        module.find_spec = lambda name: importlib.machinery.FileFinder(
            str(tmp_path), (importlib.machinery.SourceFileLoader, [".py"])
        ).find_spec(name)
        module.distributions = lambda name: importlib.metadata.distributions(name=name, path=[str(tmp_path)])
        module._install = lambda: (module.requests.append(module.OLDEST_TORCH), place_torch(newest))
        return module

    return load


@pytest.mark.parametrize(
    ("version", "platform", "numpy", "requests"),
    [
        (None, "linux", "2.0.2", ["2.2.2"]),
        ("2.1.0", "linux", "2.0.2", ["2.2.2"]),
        ("2.4.0+cu121", "win32", "2.0.2", ["2.4.1"]),
        ("2.10.0+cpu", "win32", "2.0.2", []),
        ("2.2.2", "darwin", "1.26.4", []),
    ],
)
def test_an_empty_folder_or_an_old_torch_is_no_install(slicer_with, version, platform, numpy, requests):
    installer = slicer_with(version, platform, numpy)
    assert installer.has_torch() == (not requests)
    installer.offer_torch()
    assert installer.requests == requests


def test_a_mac_is_told_to_restart_while_numpy_2_is_loaded(slicer_with):
    installer = slicer_with(None, "darwin", newest="2.2.2")
    with pytest.raises(installer.MissingPackageError, match=r"needs NumPy 1.*Restart Slicer"):
        installer.offer_torch()


def test_an_update_of_a_loaded_torch_needs_a_restart(slicer_with):
    installer = slicer_with("2.1.0")
    installer.sys.modules["torch"] = SimpleNamespace(__version__="2.1.0")
    with pytest.raises(installer.MissingPackageError, match=r"updated\. Restart"):
        installer.offer_torch()


@pytest.mark.parametrize(
    ("platform", "machine", "offered", "chosen"),
    [
        ("darwin", "x86_64", ["2.2.2"], ["2.2.2"]),
        ("darwin", "arm64", ["2.8.0"], ["2.8.0"]),
        ("win32", "AMD64", ["2.4.0", "2.12.1", "2.13.0", "2.14.1"], ["2.12.1", "2.14.1"]),
    ],
)
def test_run_py_admits_a_torch_that_the_platform_can_install(monkeypatch, platform, machine, offered, chosen):
    with monkeypatch.context() as loading:
        importlib.import_module("venv")
        loading.setattr(sys, "platform", platform)
        pinned = runpy.run_path(ROOT / "run.py")["TORCH"]
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    place = {"sys_platform": platform, "platform_machine": machine}
    for one in map(Requirement, [pinned, *declared]):
        if one.name == "torch" and (not one.marker or one.marker.evaluate(place)):
            offered = list(one.specifier.filter(offered))
    assert offered == chosen


def test_itk_is_called_under_a_utf_8_locale_on_windows(monkeypatch):
    settings = ["German_Germany.1252"]

    def setlocale(category, name=None):
        settings.extend([name] if name else [])
        return settings[-1]

    monkeypatch.setattr(libraries, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(locale, "setlocale", setlocale)
    with libraries.calling_itk("Müller.nrrd"):
        assert settings[-1] == ".UTF-8"
    assert settings[-1] == "German_Germany.1252"


def test_outputs_are_staged_with_the_permissions_of_an_ordinary_folder(tmp_path):
    """Windows hands a folder's permissions on to the files that are made in it."""
    (tmp_path / "ordinary").mkdir()
    with whole_files(tmp_path, ["file"]) as staging:
        (staging / "file").touch()
        assert staging.stat().st_mode == staging.parent.stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_an_unwritable_folder_is_refused_at_the_first_try(tmp_path, monkeypatch):
    tries = []

    def denied(path):
        tries.append(path)
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "mkdir", denied)
    monkeypatch.setattr(tempfile, "_get_candidate_names", lambda: pytest.fail("tempfile retries on Windows"))
    with pytest.raises(InputError, match="Access is denied"):
        check_folder(tmp_path)
    assert len(tries) == 1


def test_the_extensions_index_finds_addresses_of_files_that_exist():
    text = (ROOT / "CMakeLists.txt").read_text()
    addresses = " ".join(re.findall(r'set\(EXTENSION_(?:ICONURL|SCREENSHOTURLS) "(.*)"\)', text)).split()
    assert len(addresses) > 1
    for address in addresses:
        assert "$" not in address
        assert (ROOT / address.partition("/main/")[2]).is_file()
