from pathlib import Path

from setuptools import find_packages, setup

NAME = "crosswalk_perception"


def files(pattern):
    return sorted(str(path) for path in Path().glob(pattern))


setup(
    name=NAME,
    version="0.1.0",
    description="Distance to the next zebra crossing every 5 ms, and a label for every LiDAR point.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["perception_io*", "crosswalk_tracker*", "spvnas_pipeline*"]),
    package_data={"": ["config/*", "*.html", "*.md", "*.safetensors", "*.yaml", "*.xml", "*.npz", "*.json"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}/launch", files("launch/*.py")),
        (f"share/{NAME}/config", files("config/*")),
    ],
    entry_points={
        "console_scripts": ["crosswalk = crosswalk_tracker.cli:main", "spvnas = spvnas_pipeline.cli:main"]
    },
)
