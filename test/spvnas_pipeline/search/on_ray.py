"""Runs `spvnas` with the given arguments against a local Ray cluster of two one-core workers."""

import sys

import ray
from ray.cluster_utils import Cluster

from spvnas_pipeline.cli import app

if __name__ == "__main__":
    small = {"object_store_memory": 100 << 20}
    cluster = Cluster(True, head_node_args={"num_cpus": 0, "include_dashboard": False, **small})
    try:
        for _ in range(2):
            cluster.add_node(num_cpus=1, **small)
        app([*sys.argv[1:], "--set", f"machine.ray_address={cluster.address}"], standalone_mode=False)
        assert ray.cluster_resources()["CPU"] == 2
    finally:
        ray.shutdown()
        cluster.shutdown()
