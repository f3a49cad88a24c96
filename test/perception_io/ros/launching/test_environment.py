import os
import socket
from pathlib import Path

import pytest

from perception_io.errors import InputError
from perception_io.ros.launching import environment
from perception_io.ros.launching.environment import (
    PROFILE_VARIABLES,
    entered,
    live_environment,
    private_environment,
)

PROFILE = Path("ours.xml")


@pytest.fixture(autouse=True)
def nothing_exported(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    for name in (*environment.WAYS_OFF_THE_HOST, "ROS_DISTRO", "ROS_DOMAIN_ID"):
        monkeypatch.delenv(name, raising=False)


def profiles(variables):
    return [variables[name] for name in PROFILE_VARIABLES if name in variables]


def test_live_nodes_get_our_profile_and_stay_in_the_users_domain(monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", "7")
    assert profiles(live_environment(PROFILE)) == ["ours.xml"]
    assert live_environment(PROFILE)["ROS_DOMAIN_ID"] == "7"
    assert live_environment(PROFILE, domain=0)["ROS_DOMAIN_ID"] == "0"


@pytest.mark.parametrize("name", PROFILE_VARIABLES)
def test_a_users_profile_and_middleware_are_respected(monkeypatch, name):
    monkeypatch.setenv(name, "theirs.xml")
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    assert profiles(live_environment(PROFILE)) == ["theirs.xml"]
    assert live_environment(PROFILE)["RMW_IMPLEMENTATION"] == "rmw_cyclonedds_cpp"


def test_a_profile_in_the_working_directory_is_respected():
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert profiles(live_environment(PROFILE)) == []


def test_a_replay_stays_on_the_host_whatever_is_exported(monkeypatch):
    exported = {
        "ROS_DOMAIN_ID": "7",
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SUBNET",
        "ROS_STATIC_PEERS": "vehicle",
        "ROS_DISCOVERY_SERVER": "vehicle",
        "CYCLONEDDS_URI": "vehicle",
        "FASTRTPS_DEFAULT_PROFILES_FILE": "vehicle",
    }
    for name, value in exported.items():
        monkeypatch.setenv(name, value)
    private = private_environment(PROFILE)
    assert all(private.get(name) != value for name, value in exported.items())
    assert private["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert profiles(private) == ["ours.xml"]


def test_humble_has_its_own_word_for_localhost(monkeypatch):
    monkeypatch.setenv("ROS_DISTRO", "humble")
    monkeypatch.setenv("ROS_LOCALHOST_ONLY", "0")
    assert private_environment(PROFILE)["ROS_LOCALHOST_ONLY"] == "1"


def test_a_private_domain_is_neither_exported_nor_listened_in(monkeypatch):
    busy = environment.unused_domain()
    monkeypatch.setenv("ROS_DOMAIN_ID", "0200")
    monkeypatch.setattr(environment, "DOMAINS", [busy, 200])
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as listener:
        listener.bind(("127.0.0.1", 7410 + 250 * busy))
        with pytest.raises(InputError, match="every ROS domain"):
            environment.unused_domain()


@pytest.mark.parametrize("domain", [-1, 233])
def test_an_impossible_domain_is_refused(domain):
    with pytest.raises(InputError, match="0 to 232"):
        private_environment(PROFILE, domain)


def test_an_entered_environment_is_left_again():
    before = dict(os.environ)
    with entered({"ONLY": "this"}):
        assert dict(os.environ) == {"ONLY": "this"}
    assert dict(os.environ) == before
