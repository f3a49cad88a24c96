import pytest
import torch

from spvnas_pipeline import Segmenter
from spvnas_pipeline.bench.peers import installed_peers, voxel_branch


def test_the_peers_compute_the_same_voxel_branch(odd_model, street, request):
    threads = torch.get_num_threads()
    request.addfinalizer(lambda: torch.set_num_threads(threads))
    peers = installed_peers(odd_model, 1)  # On several threads spconv's CPU results vary.
    if not peers:
        pytest.skip("run scripts/install_minkowski.sh")
    points = street()[0]
    expected = Segmenter(voxel_branch(odd_model), "fp32").logits(points).argmax(1)
    assert len(set(expected)) > 1
    for name, label in peers.items():
        assert (label(points) == expected).mean() > 0.999, name
