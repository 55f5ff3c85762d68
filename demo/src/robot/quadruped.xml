<!-- The demo's quadruped. Training and the page both simulate this file, and the page draws its geoms. -->
<mujoco model="quadruped">
  <compiler angle="radian"/>
  <option timestep="0.01" integrator="implicitfast" iterations="4" ls_iterations="8" tolerance="1e-5"/>

  <!-- Parts touch the floor and never each other. The group of a geom is its colour on the page. -->
  <default>
    <geom contype="0" conaffinity="0" friction="0.9"/>
    <joint axis="0 1 0" armature="0.02" damping="0.1"/>
    <position kp="40" kv="1" forcerange="-24 24"/>
    <default class="roll">
      <joint axis="1 0 0" range="-0.9 0.9"/>
    </default>
    <default class="hip">
      <joint range="-0.8 2.2"/>
      <geom type="sphere" size="0.048" mass="0.4" group="1"/>
    </default>
    <default class="thigh">
      <geom type="capsule" fromto="0 0 0 0 0 -0.18" size="0.028" mass="0.5"/>
    </default>
    <default class="knee">
      <joint range="-2.6 -0.3"/>
      <geom type="sphere" size="0.031" mass="0.05" contype="1" group="1"/>
    </default>
    <default class="shin">
      <geom type="capsule" fromto="0 0 0 0 0 -0.18" size="0.014" mass="0.12" group="1"/>
    </default>
    <default class="foot">
      <geom type="sphere" pos="0 0 -0.18" size="0.025" mass="0.05" contype="1" group="2"/>
    </default>
  </default>

  <worldbody>
    <geom name="floor" type="plane" size="0 0 1" conaffinity="1"/>
    <body name="torso">
      <freejoint/>
      <geom type="box" size="0.23 0.085 0.055" mass="5" contype="1"/>
      <geom type="box" pos="0.225 0 0.01" size="0.02 0.06 0.022" mass="0" group="2"/>
      <geom type="box" pos="-0.02 0 0.055" size="0.13 0.055 0.014" mass="0" group="1"/>
      <body name="front-left" pos="0.18 0.085 0">
        <joint name="front-left-roll" class="roll"/>
        <geom class="hip"/>
        <body pos="0 0.055 0">
          <joint name="front-left-hip" class="hip"/>
          <geom class="thigh"/>
          <body pos="0 0 -0.18">
            <joint name="front-left-knee" class="knee"/>
            <geom class="knee"/>
            <geom class="shin"/>
            <geom name="front-left-foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="front-right" pos="0.18 -0.085 0">
        <joint name="front-right-roll" class="roll"/>
        <geom class="hip"/>
        <body pos="0 -0.055 0">
          <joint name="front-right-hip" class="hip"/>
          <geom class="thigh"/>
          <body pos="0 0 -0.18">
            <joint name="front-right-knee" class="knee"/>
            <geom class="knee"/>
            <geom class="shin"/>
            <geom name="front-right-foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="back-left" pos="-0.18 0.085 0">
        <joint name="back-left-roll" class="roll"/>
        <geom class="hip"/>
        <body pos="0 0.055 0">
          <joint name="back-left-hip" class="hip"/>
          <geom class="thigh"/>
          <body pos="0 0 -0.18">
            <joint name="back-left-knee" class="knee"/>
            <geom class="knee"/>
            <geom class="shin"/>
            <geom name="back-left-foot" class="foot"/>
          </body>
        </body>
      </body>
      <body name="back-right" pos="-0.18 -0.085 0">
        <joint name="back-right-roll" class="roll"/>
        <geom class="hip"/>
        <body pos="0 -0.055 0">
          <joint name="back-right-hip" class="hip"/>
          <geom class="thigh"/>
          <body pos="0 0 -0.18">
            <joint name="back-right-knee" class="knee"/>
            <geom class="knee"/>
            <geom class="shin"/>
            <geom name="back-right-foot" class="foot"/>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <actuator>
    <position joint="front-left-roll"/>
    <position joint="front-left-hip"/>
    <position joint="front-left-knee"/>
    <position joint="front-right-roll"/>
    <position joint="front-right-hip"/>
    <position joint="front-right-knee"/>
    <position joint="back-left-roll"/>
    <position joint="back-left-hip"/>
    <position joint="back-left-knee"/>
    <position joint="back-right-roll"/>
    <position joint="back-right-hip"/>
    <position joint="back-right-knee"/>
  </actuator>

  <sensor>
    <framepos objtype="geom" objname="front-left-foot"/>
    <framepos objtype="geom" objname="front-right-foot"/>
    <framepos objtype="geom" objname="back-left-foot"/>
    <framepos objtype="geom" objname="back-right-foot"/>
  </sensor>

  <keyframe>
    <key name="standing" qpos="0 0 0.3  1 0 0 0  0 0.7 -1.4  0 0.7 -1.4  0 0.7 -1.4  0 0.7 -1.4"/>
  </keyframe>
</mujoco>
