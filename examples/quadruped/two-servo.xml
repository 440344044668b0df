<!-- 0.45 kg, with two micro servos a leg: 0.25 N m and 9 rad/s. -->
<mujoco model="two-servo">
  <compiler angle="radian"/>
  <default>
    <joint damping="0.028" armature="0.0002"/>
    <geom contype="0" conaffinity="0" rgba="0.75 0.77 0.8 1"/>
    <position kp="2" forcerange="-0.25 0.25"/>
    <default class="touches">
      <geom contype="1" rgba="0.9 0.45 0.1 1"/>
    </default>
  </default>
  <worldbody>
    <body name="torso" pos="0 0 0.3">
      <freejoint/>
      <geom class="touches" type="box" size="0.07 0.035 0.015" mass="0.29" rgba="0.2 0.35 0.6 1"/>
      <body pos="0.06 0.047 0">
        <joint name="front_left_thigh" axis="0 1 0" range="-0.9 2"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.05" size="0.007" mass="0.022"/>
        <body pos="0 0 -0.05">
          <joint name="front_left_knee" axis="0 1 0" range="-2.6 -0.1"/>
          <geom class="touches" size="0.007" mass="0.005"/>
          <geom type="capsule" fromto="0 0 0 0 0 -0.055" size="0.0042" mass="0.008"/>
          <geom class="touches" name="front_left_foot" pos="0 0 -0.055" size="0.007" mass="0.005"/>
        </body>
      </body>
      <body pos="0.06 -0.047 0">
        <joint name="front_right_thigh" axis="0 -1 0" range="-2 0.9"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.05" size="0.007" mass="0.022"/>
        <body pos="0 0 -0.05">
          <joint name="front_right_knee" axis="0 -1 0" range="0.1 2.6"/>
          <geom class="touches" size="0.007" mass="0.005"/>
          <geom type="capsule" fromto="0 0 0 0 0 -0.055" size="0.0042" mass="0.008"/>
          <geom class="touches" name="front_right_foot" pos="0 0 -0.055" size="0.007" mass="0.005"/>
        </body>
      </body>
      <body pos="-0.06 0.047 0">
        <joint name="rear_left_thigh" axis="0 1 0" range="-0.9 2"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.05" size="0.007" mass="0.022"/>
        <body pos="0 0 -0.05">
          <joint name="rear_left_knee" axis="0 1 0" range="-2.6 -0.1"/>
          <geom class="touches" size="0.007" mass="0.005"/>
          <geom type="capsule" fromto="0 0 0 0 0 -0.055" size="0.0042" mass="0.008"/>
          <geom class="touches" name="rear_left_foot" pos="0 0 -0.055" size="0.007" mass="0.005"/>
        </body>
      </body>
      <body pos="-0.06 -0.047 0">
        <joint name="rear_right_thigh" axis="0 -1 0" range="-2 0.9"/>
        <geom type="capsule" fromto="0 0 0 0 0 -0.05" size="0.007" mass="0.022"/>
        <body pos="0 0 -0.05">
          <joint name="rear_right_knee" axis="0 -1 0" range="0.1 2.6"/>
          <geom class="touches" size="0.007" mass="0.005"/>
          <geom type="capsule" fromto="0 0 0 0 0 -0.055" size="0.0042" mass="0.008"/>
          <geom class="touches" name="rear_right_foot" pos="0 0 -0.055" size="0.007" mass="0.005"/>
        </body>
      </body>
    </body>
  </worldbody>
  <actuator>
    <position joint="front_left_thigh"/>
    <position joint="front_left_knee"/>
    <position joint="front_right_thigh"/>
    <position joint="front_right_knee"/>
    <position joint="rear_left_thigh"/>
    <position joint="rear_left_knee"/>
    <position joint="rear_right_thigh"/>
    <position joint="rear_right_knee"/>
  </actuator>
</mujoco>
