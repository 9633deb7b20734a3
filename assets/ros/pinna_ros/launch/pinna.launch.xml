<launch>
  <arg name="array" description="A preset's name, or an array file"/>
  <arg name="file" default="" description="A recording to replay in place of the sound card"/>
  <arg name="namespace" default="/"/>

  <node pkg="pinna_ros" exec="pinna_node" namespace="$(var namespace)" output="screen">
    <param name="array" type="str" value="$(var array)"/>
    <param name="file" type="str" value="$(var file)"/>
  </node>
</launch>
