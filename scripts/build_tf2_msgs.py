"""Generate `tf2_msgs/TFMessage` into this virtual environment, since no ROS wheel carries it.

Nodes need it only to read /tf_static from live sensors. Without a compiler this does nothing.
"""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import numpy

SOURCES = {
    "msg/TFMessage.msg": "geometry_msgs/TransformStamped[] transforms\n",
    "CMakeLists.txt": """
        cmake_minimum_required(VERSION 3.14)
        project(tf2_msgs)
        find_package(ament_cmake REQUIRED)
        find_package(geometry_msgs REQUIRED)
        find_package(rosidl_default_generators REQUIRED)
        rosidl_generate_interfaces(tf2_msgs msg/TFMessage.msg DEPENDENCIES geometry_msgs)
        ament_package()
        """,
    "package.xml": """<package format="3">
        <name>tf2_msgs</name>
        <version>0.0.0</version>
        <description>TFMessage alone.</description>
        <maintainer email="none@example.com">none</maintainer>
        <license>Apache-2.0</license>
        <buildtool_depend>ament_cmake</buildtool_depend>
        <member_of_group>rosidl_interface_packages</member_of_group>
        <export><build_type>ament_cmake</build_type></export>
        </package>""",
}


def repair_include_paths(prefix: Path) -> None:
    """The wheels name the Python and NumPy headers of the machine that built them."""
    headers = f'INTERFACE_INCLUDE_DIRECTORIES "{sysconfig.get_path("include")};{numpy.get_include()}"'
    for export in prefix.glob("share/*/cmake/*generator_pyExport.cmake"):
        export.write_text(re.sub(r'INTERFACE_INCLUDE_DIRECTORIES ".*numpy.*"', headers, export.read_text()))


def build(prefix: Path, folder: Path) -> None:
    """Write the package's definition into `folder`, then build it and install it under `prefix`."""
    for name, text in SOURCES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    options = {
        "BUILD_TESTING": "OFF",
        "CMAKE_INSTALL_PREFIX": prefix,
        "CMAKE_PREFIX_PATH": prefix,
        "Python3_EXECUTABLE": sys.executable,
    }
    for arguments in (
        ["-S", ".", "-B", "build", *(f"-D{name}={value}" for name, value in options.items())],
        ["--build", "build", "--parallel", "2"],
        ["--install", "build"],
    ):
        subprocess.run(
            ["cmake", *arguments],
            cwd=folder,
            env={**os.environ, "AMENT_PREFIX_PATH": str(prefix)},
            check=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )


def main() -> None:
    if importlib.util.find_spec("tf2_msgs"):
        return
    missing = [tool for tool in ("cmake", "make", "cc", "c++") if not shutil.which(tool)]
    missing += [name for name in ("rclpy", "ament_package") if not importlib.util.find_spec(name)]
    if not missing:
        try:
            repair_include_paths(Path(sys.prefix))
            with tempfile.TemporaryDirectory() as folder:
                build(Path(sys.prefix), Path(folder))
            return
        except subprocess.CalledProcessError as error:
            print(error.stdout[-2000:], file=sys.stderr)
    reason = f"no {', '.join(missing)}" if missing else "the build failed"
    print(f"tf2_msgs was not generated ({reason}): live sensors need mount parameters", file=sys.stderr)


if __name__ == "__main__":
    main()
