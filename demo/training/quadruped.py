"""The quadruped's world, many copies at a time. demo/src/robot/controller.ts observes and acts in the same way."""

from pathlib import Path

import mujoco
import numpy as np
from gymnasium import spaces
from mujoco.rollout import rollout

from worlds import World

MODEL = mujoco.MjModel.from_xml_path(str(Path(__file__).resolve().parent.parent / "src" / "robot" / "quadruped.xml"))
STANDING = MODEL.key("standing").qpos
JOINTS = MODEL.nu

DECIMATION = 3
CONTROL_SECONDS = DECIMATION * MODEL.opt.timestep
STRIDE_STEPS = 14
ACTION_SCALE = 0.5
HISTORY = 2
FRAME = 14 + 3 * JOINTS
COMMAND, CLOCK = slice(0, 3), slice(3, 5)

# Forward and sideways in m/s, then turning in rad/s.
SLOWEST, FASTEST = np.array([-0.7, -0.4, -1.6]), np.array([1.3, 0.4, 1.6])
HARDEST_SHOVE = 2.2

# The columns of MuJoCo's full physics state, which starts with the time.
QPOS, QVEL = slice(1, 1 + MODEL.nq), slice(1 + MODEL.nq, 1 + MODEL.nq + MODEL.nv)

FEET = np.array([[0.18, 0.14], [0.18, -0.14], [-0.18, 0.14], [-0.18, -0.14]])
TROT = np.array([0, np.pi, np.pi, 0])
BONE, LEG_HEIGHT, FOOT_RADIUS, FOOT_LIFT = 0.18, 0.275, 0.025, 0.07


def foot_lift(phase: np.ndarray) -> np.ndarray:
    """How high a trot holds each foot: diagonal pairs take turns."""
    return FOOT_LIFT * np.maximum(np.sin(phase[:, None] + TROT), 0)


def blind_trot(command: np.ndarray, phase: np.ndarray) -> np.ndarray:
    """The actions of a trot that senses nothing, and so cannot balance. Learning starts from it."""
    reach = -np.cos(phase[:, None] + TROT) * STRIDE_STEPS * CONTROL_SECONDS / 4
    forward = reach * (command[:, :1] - command[:, 2:] * FEET[:, 1])
    sideways = reach * (command[:, 1:2] + command[:, 2:] * FEET[:, 0])
    down = LEG_HEIGHT - foot_lift(phase)
    bend = np.arccos(np.sqrt(forward**2 + sideways**2 + down**2) / (2 * BONE))
    hip = bend - np.arctan2(forward, np.hypot(sideways, down))
    angles = np.stack([np.arctan2(sideways, down), hip, -2 * bend], axis=2)
    return (angles.reshape(-1, JOINTS) - STANDING[7:]) / ACTION_SCALE


def to_body(orientation: np.ndarray, vector: np.ndarray) -> np.ndarray:
    twice = 2 * np.cross(vector, orientation[:, 1:])
    return vector + orientation[:, :1] * twice + np.cross(twice, orientation[:, 1:])


def closeness(error: np.ndarray, width: float) -> np.ndarray:
    return np.exp(-np.sum(error**2, axis=1) / width**2)


class Quadruped(World):
    """Rewards following a velocity command at a level trot, through shoves. A fall ends the episode."""

    def __init__(self, count: int, seed: int, limit: int = 500, shove: float = HARDEST_SHOVE) -> None:
        self.data = mujoco.MjData(MODEL)
        self.shove = shove
        self.command = np.zeros((count, 3))
        self.action = np.zeros((count, JOINTS))
        self.frames = np.zeros((count, HISTORY, FRAME), np.float32)
        super().__init__(count, HISTORY * FRAME, spaces.Box(-3, 3, (JOINTS,), np.float32), seed, limit)

    def start(self, count: int) -> np.ndarray:
        state = np.zeros((count, QVEL.stop))
        state[:, QPOS] = STANDING
        state[:, QPOS][:, 7:] += self.random.normal(0, 0.05, (count, JOINTS))
        return state

    def draw_commands(self, count: int) -> np.ndarray:
        return self.random.uniform(SLOWEST, FASTEST, (count, 3)) * (self.random.random((count, 3)) < [0.8, 0.4, 0.6])

    def phase(self) -> np.ndarray:
        return 2 * np.pi * np.round(self.state[:, 0] / CONTROL_SECONDS) / STRIDE_STEPS

    def sense(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The torso's velocity, its spin and the direction of gravity, all in its own frame."""
        orientation, qvel = self.state[:, QPOS][:, 3:7], self.state[:, QVEL]
        return to_body(orientation, qvel[:, :3]), qvel[:, 3:6], to_body(orientation, np.array([[0.0, 0.0, -1.0]]))

    def frame(self) -> np.ndarray:
        velocity, spin, gravity = self.sense()
        clock = np.stack([np.sin(self.phase()), np.cos(self.phase())], axis=1)
        angles, speeds = self.state[:, QPOS][:, 7:] - STANDING[7:], self.state[:, QVEL][:, 6:]
        return np.hstack([self.command, clock, velocity, spin * 0.25, gravity * 2, angles * 2, speeds * 0.1, self.action])

    def observe(self) -> np.ndarray:
        """The last frames, newest first. A new episode repeats its first frame."""
        fresh = self.state[:, 0] == 0
        self.action[fresh] = 0
        self.frames[:, 0] = self.frame()
        self.frames[fresh] = self.frames[fresh, :1]
        return self.frames.reshape(self.num_envs, -1).copy()

    def disturb(self) -> None:
        """Changes the command every 3 seconds or so, and shoves every 2.5."""
        changed = self.random.random(self.num_envs) < CONTROL_SECONDS / 3
        self.command[changed] = self.draw_commands(changed.sum())
        shoved = np.flatnonzero(self.random.random(self.num_envs) < CONTROL_SECONDS / 2.5)
        heading, speed = self.random.uniform([0, 0], [2 * np.pi, self.shove], (len(shoved), 2)).T
        self.state[:, QVEL][shoved, :2] += np.stack([np.cos(heading), np.sin(heading)], axis=1) * speed[:, None]

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        targets = np.repeat((STANDING[7:] + ACTION_SCALE * actions)[:, None], DECIMATION, axis=1)
        states, sensors = rollout(MODEL, self.data, self.state, targets)
        self.state = states[:, -1].copy()
        feet = sensors.reshape(self.num_envs, DECIMATION, 4, 3)
        reward, fell = self.judge(actions, feet[:, -1], (feet[:, -1] - feet[:, -2]) / MODEL.opt.timestep)
        self.action = actions.astype(float)
        self.frames = np.roll(self.frames, 1, axis=1)
        self.disturb()
        return reward, fell

    def judge(self, actions: np.ndarray, feet: np.ndarray, foot_velocity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        velocity, spin, gravity = self.sense()
        height, clearance = self.state[:, QPOS][:, 2], feet[:, :, 2] - FOOT_RADIUS
        slip = np.sum((clearance < 0.005) * np.sum(foot_velocity[:, :, :2] ** 2, axis=2), axis=1)
        reward = (
            1.5 * closeness(velocity[:, :2] - self.command[:, :2], 0.45)
            + 0.8 * closeness(spin[:, 2:] - self.command[:, 2:], 0.6)
            + 0.6 * closeness(clearance - foot_lift(self.phase() - 0.3), 0.06)
            + 0.5 * closeness(gravity[:, :2], 0.15)
            + 0.3 * closeness(height[:, None] - 0.29, 0.04)
            + 0.4 * closeness(actions - blind_trot(self.command, self.phase()), 1.5)
            - 0.02 * np.sum(spin[:, :2] ** 2, axis=1)
            - 0.05 * np.sum((actions - self.action) ** 2, axis=1)
            - 0.05 * slip
            + 0.5
        )
        fell = (gravity[:, 2] > -0.5) | (height < 0.13)
        return 0.03 * np.maximum(reward, 0) - fell, fell
