"""Trains the cart-pole with PPO, and keeps three checkpoints as Stable-Baselines3 wrote them."""

import json

import numpy as np
import torch
from stable_baselines3 import PPO

from worlds import POLICIES, STEP_SECONDS, CartPole

TRIAL_STEPS = 1000
ROUND = 4096
ROUNDS = 200


def seconds_upright(model: PPO) -> float:
    """The mean time until the first fall, under shoves, in trials of 20 seconds."""
    world = CartPole(200, seed=1, shove=1.5, limit=TRIAL_STEPS)
    obs, standing, steps = world.reset(), np.ones(world.num_envs, bool), 0
    while standing.any():
        steps += int(standing.sum())
        obs, _, done, _ = world.step(model.predict(obs, deterministic=True)[0])
        standing &= ~done
    return steps / world.num_envs * STEP_SECONDS


def main() -> None:
    torch.set_num_threads(1)
    model = PPO("MlpPolicy", CartPole(64, seed=0), n_steps=64, batch_size=512, n_epochs=6, ent_coef=0.003, seed=0)
    kept = []

    def keep(name: str) -> None:
        # The schedules would be pickled with the paths of this machine in them.
        model.save(POLICIES / f"cartpole-{name}.zip", exclude=["lr_schedule", "clip_range"])
        kept.append({"name": name, "steps": model.num_timesteps, "seconds": round(seconds_upright(model), 1)})
        print(kept[-1], flush=True)

    for done in range(ROUNDS):
        rate = 1e-3 * min((done + 1) / 30, 1.02 - done / ROUNDS)
        model.lr_schedule = lambda _, rate=rate: rate
        model.learn(ROUND, reset_num_timesteps=False)
        if done == 0:
            keep("early")
        elif len(kept) == 1 and seconds_upright(model) > 5:
            keep("middle")
    keep("late")
    (POLICIES.parent.parent / "src" / "checkpoints.json").write_text(json.dumps(kept, indent=2) + "\n")


if __name__ == "__main__":
    main()
