import pytest
import torch

from perception_io.errors import InputError
from spvnas_pipeline.sparse.backends import engine_for, passes_self_test
from spvnas_pipeline.sparse.cpu.engine import CpuEngine

check = passes_self_test.__wrapped__


def test_a_sound_engine_passes_its_self_test():
    assert check("cpu")


@pytest.mark.parametrize(
    "fault", [lambda result: result.flip(0), lambda result: 1 / 0], ids=["wrong", "crash"]
)
def test_a_faulty_engine_fails_its_self_test(fault, monkeypatch, caplog):
    sound = CpuEngine.convolve
    monkeypatch.setattr(CpuEngine, "convolve", lambda *arguments: fault(sound(*arguments)))
    assert not check("cpu")
    assert "failed its self-test" in caplog.text


def test_an_unknown_back_end_is_named():
    with pytest.raises(InputError, match="did you mean 'minkowski'"):
        engine_for(torch.device("cpu"), "minkowsky")
