"""Showing what live nodes publish."""

from contextlib import ExitStack, closing, suppress
from pathlib import Path

import numpy as np

from crosswalk_tracker.core.observation import Observation
from crosswalk_tracker.nodes.graph import Graph
from crosswalk_tracker.nodes.watch import Event, LabelledCloud, Picture, watch
from crosswalk_tracker.report.screen import Overlay, Screen
from crosswalk_tracker.report.viewer import open_viewer
from crosswalk_tracker.tracking.estimate import Estimate
from perception_io.clouds import cloud_records, decode_cloud
from perception_io.messages.images import decode_image
from perception_io.outputs import replacing
from perception_io.ros.diagnostics import Run


def show(event: Event, screen: Screen) -> None:
    if isinstance(event, Estimate):
        screen.add_estimate(event)
    elif isinstance(event, Observation):
        screen.add_observation(event)
    elif isinstance(event, Run):
        screen.add_execution(*event)
    elif isinstance(event, Picture):
        frame = decode_image(event.message)
        screen.add_overlay(Overlay(event.sensor, frame.stamp_ns, lambda: frame.pixels))
    elif isinstance(event, LabelledCloud) and event.base_from_cloud is not None:
        scan, mount = decode_cloud(event.message), event.base_from_cloud.astype(np.float32)
        rgb = cloud_records(event.message)["rgb"].ravel().view(np.uint32)
        screen.add_points(scan.stamp_ns, scan.xyz @ mount[:3, :3].T + mount[:3, 3], rgb)


def view_graph(graph: Graph, window: bool, path: Path | None) -> None:
    """Run the graph under the viewer, until it ends or is interrupted."""
    with ExitStack() as stack:
        stack.callback(graph.workspace.close)
        recording = stack.enter_context(replacing(path)) if path else None
        stack.enter_context(suppress(KeyboardInterrupt))  # The usual end, so the recording is kept.
        viewer = stack.enter_context(open_viewer(graph.settings, window, recording))
        for event in stack.enter_context(closing(watch(graph, overlays=True))):
            show(event, viewer)
