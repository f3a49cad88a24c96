"""The environment that ROS processes start in. It must be settled before rclpy is initialised."""

import contextlib
import importlib.util
import os
import random
import socket
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from perception_io.errors import InputError

DOMAINS = range(1, 102)  # higher domains use Linux's ephemeral ports; 0 is everyone's default

PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")  # Kilted on; before
PROFILE_FILES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")  # in the working directory

WAYS_OFF_THE_HOST = (
    "ROS_STATIC_PEERS",
    "ROS_DISCOVERY_SERVER",
    "ROS_SUPER_CLIENT",
    "ROS2_EASY_MODE",
    "FASTDDS_ENVIRONMENT_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "CYCLONEDDS_URI",
    "ZENOH_SESSION_CONFIG_URI",
    "ZENOH_CONFIG_OVERRIDE",
    *PROFILE_VARIABLES,
)


def ros_available() -> bool:
    """Whether live nodes can run here."""
    return sys.platform == "linux" and importlib.util.find_spec("rclpy") is not None


def require_ros() -> None:
    if not ros_available():
        raise InputError("live nodes need rclpy on Linux: source your ROS 2, or use `crosswalk run` on a bag")


def live_environment(profile: Path, domain: int | None = None) -> dict[str, str]:
    """The user's environment, with `profile` unless they have chosen their own transport."""
    environment = dict(os.environ)
    if domain is not None:
        environment["ROS_DOMAIN_ID"] = str(_checked(domain))
    chosen = any(environment.get(name) for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
    if not chosen and not any(Path(name).exists() for name in PROFILE_FILES):
        environment[_profile_variable()] = str(profile)
    return _with_wheel_prefix(environment)


def private_environment(profile: Path, domain: int | None = None) -> dict[str, str]:
    """An environment that stays on this host, in `domain` or an unused one, whatever is exported."""
    environment = {name: value for name, value in os.environ.items() if name not in WAYS_OFF_THE_HOST}
    environment |= {
        "ROS_DOMAIN_ID": str(unused_domain() if domain is None else _checked(domain)),
        "SKIP_DEFAULT_XML_FILE": "1",
        _profile_variable(): str(profile),
    }
    if environment.get("RMW_IMPLEMENTATION") == "rmw_zenoh_cpp":  # its router forwards to other hosts
        environment["RMW_IMPLEMENTATION"] = "rmw_fastrtps_cpp"
    environment.pop("ROS_LOCALHOST_ONLY", None)
    return _with_wheel_prefix(environment | localhost_only())


def localhost_only() -> dict[str, str]:
    """The variable that keeps discovery on this host."""
    if os.environ.get("ROS_DISTRO") == "humble":
        return {"ROS_LOCALHOST_ONLY": "1"}
    return {"ROS_AUTOMATIC_DISCOVERY_RANGE": "LOCALHOST"}


def unused_domain() -> int:
    """A domain that is not the exported one, and in which nothing on this host listens."""
    exported = os.environ.get("ROS_DOMAIN_ID", "").strip().lstrip("0")
    for domain in random.SystemRandom().sample(DOMAINS, len(DOMAINS)):
        first_port = 7400 + 250 * domain  # RTPS gives each domain 250 ports
        if str(domain) != exported and all(map(_is_free, range(first_port, first_port + 75))):
            return domain
    raise InputError("every ROS domain is in use on this host; choose one with --domain")


@contextlib.contextmanager
def entered(environment: Mapping[str, str]) -> Iterator[None]:
    """Make `environment` that of this process for a while, so that it can join the nodes started in it."""
    before = dict(os.environ)
    _replace_environment(environment)
    try:
        yield
    finally:
        _replace_environment(before)


def _replace_environment(environment: Mapping[str, str]) -> None:
    for name in os.environ.keys() - environment.keys():
        del os.environ[name]
    os.environ.update(environment)


def _is_free(port: int) -> bool:
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        try:
            probe.bind(("127.0.0.1", port))
        except OSError:
            return False
    return True


def _checked(domain: int) -> int:
    if not 0 <= domain <= 232:
        raise InputError(f"a ROS domain is a number from 0 to 232, not {domain}")
    return domain


def _profile_variable() -> str:
    """Fast DDS 3 renamed it, and warns about the old name."""
    prefixes = [sys.prefix, *os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)]
    renamed = any(Path(prefix, "share", "fastdds").is_dir() for prefix in prefixes if prefix)
    return PROFILE_VARIABLES[0 if renamed else 1]


def _with_wheel_prefix(environment: dict[str, str]) -> dict[str, str]:
    """ROS installed from wheels finds its middleware only if the virtual environment is an ament prefix."""
    prefixes = [prefix for prefix in environment.get("AMENT_PREFIX_PATH", "").split(os.pathsep) if prefix]
    if Path(sys.prefix, "share", "rclpy").is_dir() and sys.prefix not in prefixes:
        environment["AMENT_PREFIX_PATH"] = os.pathsep.join([*prefixes, sys.prefix])
    return environment
