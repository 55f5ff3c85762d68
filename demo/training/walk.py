"""Teaches the quadruped to follow a steering command through shoves, with PPO, and exports its actor as ONNX."""

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy

from export import export_onnx
from quadruped import CLOCK, COMMAND, FRAME, HISTORY, Quadruped, blind_trot

ROUNDS, ROUND_STEPS = 16, 64 * 4096


def actor_of(policy: ActorCriticPolicy) -> torch.nn.Module:
    return torch.nn.Sequential(*policy.mlp_extractor.policy_net, policy.action_net, torch.nn.Hardtanh(-3, 3))


def imitate_trot(actor: torch.nn.Module, world: Quadruped) -> None:
    """Spares PPO the search for a gait. All but the command and the clock is noise, so the actor starts blind."""
    optimizer = torch.optim.Adam(actor.parameters(), 2e-3)
    for _ in range(1500):
        obs = world.random.normal(0, 0.6, (256, HISTORY * FRAME))
        phase = world.random.uniform(0, 2 * np.pi, len(obs))
        obs[:, COMMAND] = world.draw_commands(len(obs))
        obs[:, CLOCK] = np.stack([np.sin(phase), np.cos(phase)], axis=1)
        target = torch.tensor(blind_trot(obs[:, COMMAND], phase)).float()
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(actor(torch.tensor(obs).float()), target).backward()
        optimizer.step()


def examine(model: PPO) -> str:
    world = Quadruped(32, seed=1)
    obs, falls, errors = world.reset(), 0, []
    for _ in range(333):
        obs, _, ended, _ = world.step(model.predict(obs, deterministic=True)[0])
        velocity, spin, _ = world.sense()
        falls += ended.sum()
        errors.append(np.abs(np.hstack([velocity[:, :2], spin[:, 2:]]) - world.command))
    return f"{falls} falls in about 128 shoves, median error of the velocity {np.median(errors, axis=(0, 1)).round(2)}"


def main() -> None:
    torch.set_num_threads(1)
    world = Quadruped(128, seed=0)
    model = PPO(
        "MlpPolicy",
        world,
        n_steps=32,
        batch_size=1024,
        n_epochs=4,
        gamma=0.97,
        gae_lambda=0.9,
        max_grad_norm=1,
        policy_kwargs={"net_arch": [128, 128], "activation_fn": torch.nn.ELU, "log_std_init": -1.5},
        seed=0,
    )
    actor = actor_of(model.policy)
    imitate_trot(actor, world)
    print(f"blind trot: {examine(model)}", flush=True)
    for done in range(ROUNDS):
        model.lr_schedule = lambda _: 6e-4 * (1 - done / ROUNDS)
        model.learn(ROUND_STEPS, reset_num_timesteps=False)
        print(f"{model.num_timesteps} steps: {examine(model)}", flush=True)
        metadata = {"algorithm": "PPO (Stable-Baselines3)", "steps": str(model.num_timesteps)}
        export_onnx(actor, "quadruped.onnx", {"obs": torch.zeros(1, HISTORY * FRAME)}, ["action"], metadata)


if __name__ == "__main__":
    main()
