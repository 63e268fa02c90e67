"""Weight files are read without torch's own loader, which can run code before torch 2.10."""

import os
import pickle
from zipfile import ZipFile

import pytest
import torch

from anatreg.errors import InputError
from anatreg.network.archive import read_archive
from anatreg.network.weights import read_weights


def test_tensors_and_containers_come_back_as_they_were_saved(tmp_path):
    values = torch.arange(24.0).reshape(2, 3, 4)
    tensors = [values, values[1, :, 1::2].T, torch.tensor(7.0), values.long(), values > 3, values.half(), values[:0]]
    plain = {"betas": (0.9, 0.999), 3: [None, True, "é"]}
    torch.save({"tensors": tensors, "plain": plain}, tmp_path / "saved.pt")
    content = read_archive(tmp_path / "saved.pt")
    assert content["plain"] == plain
    for found, saved in zip(content["tensors"], tensors, strict=True):
        torch.testing.assert_close(found, saved, rtol=0, atol=0)


def test_a_file_that_names_a_function_is_refused_and_the_function_is_not_called(tmp_path, monkeypatch):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"record": MakesAFolder()}, tmp_path / "weights.pt")
    monkeypatch.setattr(torch, "load", lambda *arguments, **options: pytest.fail("torch.load was called"))
    with pytest.raises(InputError, match="mkdir, which is no plain data"):
        read_weights(tmp_path / "weights.pt")
    assert not (tmp_path / "made").exists()


def test_a_bare_pickle_is_refused(tmp_path):
    (tmp_path / "weights.pt").write_bytes(pickle.dumps({}))
    with pytest.raises(InputError, match="not a zip file"):
        read_weights(tmp_path / "weights.pt")


def test_a_tensor_cannot_reach_beyond_its_stored_bytes(tmp_path):
    torch.save(torch.ones(100), tmp_path / "whole.pt")
    with ZipFile(tmp_path / "whole.pt") as whole, ZipFile(tmp_path / "short.pt", "w") as short:
        for name in whole.namelist():
            short.writestr(name, whole.read(name)[: 8 if "/data/" in name else None])
    with pytest.raises(InputError, match=r"short\.pt is damaged"):
        read_weights(tmp_path / "short.pt")
