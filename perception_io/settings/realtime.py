"""How the live processes share the CPU."""

from pydantic import Field

from perception_io.settings.group import Group


class RealtimeSettings(Group):
    """The system may refuse either setting; the diagnostics say what it granted."""

    # The default stays below the kernel's interrupt threads, which run at 50.
    priority: int = Field(40, ge=0, le=99, description="SCHED_FIFO priority of the tracker; 0 asks for none.")
    idle_segmentation: bool = Field(
        True, description="Segment only in CPU time that nothing else wants (SCHED_IDLE)."
    )
