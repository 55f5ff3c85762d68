"""The demo's two worlds, many copies at a time. demo/src/worlds/ has the same equations."""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

POLICIES = Path(__file__).resolve().parent.parent / "public" / "policies"
STEP_SECONDS = 0.02


class World(VecEnv):
    """What Stable-Baselines3 needs of a vector environment, around `start`, `advance` and `observe`."""

    render_mode = None

    def __init__(self, count: int, observations: int, actions: spaces.Space, seed: int, limit: int) -> None:
        super().__init__(count, spaces.Box(-np.inf, np.inf, (observations,), np.float32), actions)
        self.random = np.random.default_rng(seed)
        self.limit = limit
        self.reset()

    def start(self, count: int) -> np.ndarray:
        raise NotImplementedError

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Moves every copy one step on, and gives the rewards and which copies failed."""
        raise NotImplementedError

    def observe(self) -> np.ndarray:
        return self.state.astype(np.float32)

    def reset(self) -> np.ndarray:
        self.state = self.start(self.num_envs)
        self.age = np.zeros(self.num_envs, int)
        return self.observe()

    def step_async(self, actions: np.ndarray) -> None:
        self.actions = actions

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        rewards, failed = self.advance(self.actions)
        self.age += 1
        done = failed | (self.age >= self.limit)
        last = self.observe()
        infos: list[dict[str, Any]] = [{} for _ in done]
        for i in np.flatnonzero(done):
            infos[i] = {"terminal_observation": last[i], "TimeLimit.truncated": not failed[i]}
        self.state[done] = self.start(int(done.sum()))
        self.age[done] = 0
        return self.observe(), rewards.astype(np.float32), done, infos

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self, attr_name)] * self.num_envs

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        setattr(self, attr_name, value)

    def env_method(self, method_name: str, *args: Any, indices: Any = None, **kwargs: Any) -> list[Any]:
        return [getattr(self, method_name)(*args, **kwargs)] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False] * self.num_envs

    def close(self) -> None:
        pass


class CartPole(World):
    """State: position, speed, angle, spin. Actions 0, 1 and 2 push left, coast and push right."""

    FORCE = 15.0
    TRACK = 2.4
    FALLEN = 0.9

    def __init__(self, count: int, seed: int, shove: float = 2.2, limit: int = 500) -> None:
        self.shove = shove
        super().__init__(count, 4, spaces.Discrete(3), seed, limit)

    def start(self, count: int) -> np.ndarray:
        return self.random.uniform(-1, 1, (count, 4)) * [1.5, 0.8, 0.25, 0.6]

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Actions may lie between the whole numbers, for a part of the force."""
        x, speed, angle, spin = self.state.T
        shoved = self.random.random(self.num_envs) < 0.01
        spin = spin + shoved * self.random.uniform(-self.shove, self.shove, self.num_envs)
        sin, cos = np.sin(angle), np.cos(angle)
        drive = (self.FORCE * (actions - 1) + 0.05 * spin**2 * sin) / 1.1
        turn = (9.8 * sin - cos * drive) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        speed = speed + STEP_SECONDS * (drive - 0.05 * turn * cos / 1.1)
        spin = spin + STEP_SECONDS * turn
        x, angle = x + STEP_SECONDS * speed, angle + STEP_SECONDS * spin
        self.state = np.stack([x, speed, angle, spin], axis=1)
        rewards = 1 - 0.25 * np.abs(x) - 0.5 * np.abs(angle) - 0.05 * np.abs(actions - 1)
        # Scaled so that a value, at a discount of 0.99, lies between 0 and 10.
        return 0.1 * rewards, (np.abs(x) > self.TRACK) | (np.abs(angle) > self.FALLEN)


class Pendulum(World):
    """State: angle from upright, spin. The motor is too weak to lift it in one swing."""

    def __init__(self, count: int, seed: int, limit: int = 400) -> None:
        super().__init__(count, 3, spaces.Box(-1, 1, (1,), np.float32), seed, limit)

    def start(self, count: int) -> np.ndarray:
        return self.random.uniform(-1, 1, (count, 2)) * [np.pi, 4]

    def observe(self) -> np.ndarray:
        angle, spin = self.state.T
        return np.stack([np.cos(angle), np.sin(angle), spin / 4], axis=1).astype(np.float32)

    def advance(self, actions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        angle, spin = self.state.T
        torque = actions[:, 0]
        spin = np.clip(spin + STEP_SECONDS * (15 * np.sin(angle) + 6 * torque - 0.1 * spin), -12, 12)
        angle = (angle + STEP_SECONDS * spin + np.pi) % (2 * np.pi) - np.pi
        self.state = np.stack([angle, spin], axis=1)
        rewards = 1 - np.abs(angle) / np.pi - 0.002 * spin**2 - 0.02 * torque**2
        return 0.1 * rewards, np.zeros(self.num_envs, bool)
