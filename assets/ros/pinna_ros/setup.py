from setuptools import setup

setup(
    name="pinna_ros",
    version="0.1.0",
    packages=["pinna_ros"],
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/pinna_ros"]),
        ("share/pinna_ros", ["package.xml"]),
        ("share/pinna_ros/launch", ["launch/pinna.launch.xml"]),
    ],
    entry_points={"console_scripts": ["pinna_node = pinna_ros.node:main"]},
)
