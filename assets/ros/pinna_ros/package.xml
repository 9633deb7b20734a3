<?xml version="1.0"?>
<package format="3">
  <name>pinna_ros</name>
  <version>0.1.0</version>
  <description>Where each sound comes from, and a beam on the talker, from a microphone array</description>
  <maintainer email="contributors@pinna.invalid">The pinna contributors</maintainer>
  <license>MIT</license>
  <license>Apache-2.0</license>

  <!-- The Python package pinna is installed with pip; rosdep has no key for it. -->
  <exec_depend>diagnostic_msgs</exec_depend>
  <exec_depend>geometry_msgs</exec_depend>
  <exec_depend>launch_xml</exec_depend>
  <exec_depend>python3-numpy</exec_depend>
  <exec_depend>rcl_interfaces</exec_depend>
  <exec_depend>rclpy</exec_depend>
  <exec_depend>ros2launch</exec_depend>
  <exec_depend>sensor_msgs</exec_depend>
  <exec_depend>std_msgs</exec_depend>
  <exec_depend>tf2_ros_py</exec_depend>
  <exec_depend>visualization_msgs</exec_depend>

  <export>
    <build_type>ament_python</build_type>
  </export>
</package>
