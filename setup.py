from pathlib import Path

from setuptools import find_packages, setup

NAME = "crosswalk_perception"

# Bounds are loose so that a vehicle keeps its own NumPy, OpenCV and torch. constraints.txt has the pins.
CORE = [
    "av>=17",
    "filterpy>=1.4.5",
    "huggingface_hub",
    "jinja2>=3",
    "laspy[lazrs]>=2.4",
    "llvmlite",
    "lz4",
    "mcap>=1.2",
    "numba>=0.61",
    "numpy>=1.26",
    "opencv-python-headless>=4.5",
    "pillow",
    "plotly>=6",
    "pydantic>=2.6",
    "pypcd4>=1.2",
    "pyyaml",
    "rich>=13",
    "rosbags>=0.11",
    "ruamel.yaml>=0.18",
    "safetensors>=0.4",
    "scipy>=1.11",
    "trimesh>=4",
    "typer>=0.16",
    "zstandard",
]
ROS_MESSAGES = ["diagnostic-msgs", "nav-msgs", "sensor-msgs", "std-srvs", "visualization-msgs"]
ROS_GENERATORS = [  # for scripts/build_tf2_msgs.py
    "ament-cmake",
    "ament-cmake-include-directories",
    "ament-cmake-ros-core",
    "ament-package",
    "rosidl-core-generators",
    "rosidl-default-generators",
]
ROS_WHEELS = ["ros-rclpy[fastrtps]==9.1.2", *(f"ros-{name}" for name in ROS_MESSAGES + ROS_GENERATORS)]


def on_linux_x86(requirements):
    return [f"{name}; sys_platform == 'linux' and platform_machine == 'x86_64'" for name in requirements]


def files(pattern):
    return sorted(str(path) for path in Path().glob(pattern))


setup(
    name=NAME,
    version="0.1.0",
    description="Distance to the next zebra crossing every 5 ms, and a label for every LiDAR point.",
    license="Apache-2.0",
    python_requires=">=3.10",
    install_requires=CORE,
    extras_require={
        "torch": ["torch>=2.2"],
        "gpu": ["torch>=2.2", "triton>=3"],
        "cluster": ["ray>=2.30"],
        "view": ["rerun-sdk>=0.47"],
        "ros": on_linux_x86([*ROS_WHEELS, "catkin-pkg"]),  # conflicts with a sourced ROS
        "dev": [
            "hypothesis",
            "import-linter",
            "mypy",
            "pytest",
            "ruff",
            "types-PyYAML",
            *on_linux_x86(["triton"]),
        ],
    },
    packages=find_packages(include=["perception_io*", "crosswalk_tracker*", "spvnas_pipeline*"]),
    package_data={"": ["config/*", "*.html", "*.js", "*.json", "*.md", "*.safetensors", "*.yaml"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", files("launch/*.py")),
        (f"share/{NAME}/config", files("config/*")),
    ],
    entry_points={
        "console_scripts": ["crosswalk = crosswalk_tracker.cli:main", "spvnas = spvnas_pipeline.cli:main"]
    },
)
