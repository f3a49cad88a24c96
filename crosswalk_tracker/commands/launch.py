"""`crosswalk launch`."""

import time
from pathlib import Path
from typing import Annotated

import typer

from crosswalk_tracker.commands.options import Overrides, Params, Schedule, View


def launch(
    bag: Annotated[
        Path | None, typer.Option("--bag", metavar="BAG", help="Replay this, on this host only.")
    ] = None,
    domain: Annotated[
        int | None,
        typer.Option(metavar="N", help="ROS domain; by default yours, or an unused one for a bag."),
    ] = None,
    rate: Annotated[float, typer.Option(help="Speed of the replay.")] = 1.0,
    loop: Annotated[bool, typer.Option("--loop", help="Replay until stopped.")] = False,
    namespace: Annotated[str, typer.Option(metavar="NAME", help="Namespace of nodes and outputs.")] = "",
    remap: Annotated[
        list[str] | None, typer.Option(metavar="FROM:=TO", help="A ROS remapping; may be repeated.")
    ] = None,
    segmentation: Annotated[bool, typer.Option(help="Run the table's segmentation rows.")] = True,
    view: View = False,
    save_view: Annotated[
        Path | None, typer.Option(metavar="FILE.rrd", help="Record the view for later.")
    ] = None,
    describe: Annotated[
        bool, typer.Option(hidden=True, help="Print the processes for a launch file.")
    ] = False,
    params: Params = None,
    schedule: Schedule = None,
    overrides: Overrides = None,
) -> None:
    """Run the live nodes, on sensors or on a bag, until Ctrl-C."""
    from crosswalk_tracker.nodes.graph import Playback, replay_graph, vehicle_graph
    from crosswalk_tracker.pipeline.settings import load
    from perception_io.errors import InputError
    from perception_io.ros.launching.environment import require_ros
    from perception_io.ros.launching.stop import LONGEST_SLEEP_S, Stop
    from perception_io.ros.launching.supervisor import Supervisor

    settings = load(params, schedule, overrides or ())
    if not segmentation:
        table = {name: row for name, row in settings.schedule.items() if row.task != "segmentation"}
        settings = settings.model_copy(update={"schedule": table})
    rules = [*(remap or ()), *([f"__ns:=/{namespace.strip('/')}"] if namespace.strip("/") else ())]
    if not bag and (loop or rate != 1):
        raise InputError("--loop and --rate need --bag")

    require_ros()
    if view or save_view:  # The ROS wheels restart Python on their first import, so it precedes any work.
        from crosswalk_tracker.nodes.watch import view_graph

    if bag:
        graph = replay_graph(settings, Playback(bag, rate, loop), domain, rules)
    else:
        graph = vehicle_graph(settings, domain, rules)
    if describe:
        print(graph.to_json())
        return
    stop = Stop()
    if view or save_view:
        view_graph(graph, stop, view, save_view)
    else:
        with Supervisor(graph.processes, graph.workspace) as supervisor:
            while not stop.requested and supervisor.poll():
                time.sleep(LONGEST_SLEEP_S)
    stop.ignore_signals()
