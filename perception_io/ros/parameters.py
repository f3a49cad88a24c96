"""Shows typed settings as ROS parameters."""

from typing import Any

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from perception_io.settings.parameters import flatten

OWNED_BY_ROS = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def take_overrides(node: Node) -> dict[str, Any]:
    """What `--ros-args` set on a node that declares its overrides automatically, leaving it undeclared."""
    given = {name: parameter.value for name, parameter in node.get_parameters_by_prefix("").items()}
    ours = {name: value for name, value in given.items() if not name.startswith(OWNED_BY_ROS)}
    for name in ours:
        node.undeclare_parameter(name)
    return ours | ({"use_sim_time": True} if given["use_sim_time"] else {})


def declare(node: Node, settings: BaseModel) -> None:
    """Declare every setting with its description and range. Processes share them, so they are read-only."""
    parameters = [
        (name, value, _describe(value, field))
        for name, value, field in flatten(settings)
        if not node.has_parameter(name)
    ]
    node.declare_parameters("", parameters, ignore_override=True)


def _describe(value: Any, field: FieldInfo) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=field.description or "", read_only=True)
    bounds = {
        name: getattr(m, name)
        for m in field.metadata
        for name in ("ge", "gt", "le", "lt")
        if hasattr(m, name)
    }
    low, high = bounds.get("ge", bounds.get("gt")), bounds.get("le", bounds.get("lt"))
    if low is not None and high is not None:
        if isinstance(value, float):
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
        elif isinstance(value, int):
            descriptor.integer_range = [IntegerRange(from_value=low, to_value=high)]
    return descriptor
