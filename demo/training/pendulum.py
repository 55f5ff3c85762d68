"""Trains the swing-up pendulum with PPO, and exports its actor and critic as one ONNX file."""

import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.policies import ActorCriticPolicy

from export import export_onnx
from worlds import Pendulum


class ActorCritic(torch.nn.Module):
    def __init__(self, policy: ActorCriticPolicy) -> None:
        super().__init__()
        self.policy = policy

    def forward(self, obs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        actor, critic = self.policy.mlp_extractor(obs)
        mean = self.policy.action_net(actor)
        return mean.clamp(-1, 1), mean, self.policy.log_std.exp(), self.policy.value_net(critic)


def main() -> None:
    torch.set_num_threads(1)
    model = PPO(
        "MlpPolicy",
        Pendulum(64, seed=0),
        learning_rate=lambda left: 2e-3 * left,
        n_steps=64,
        batch_size=512,
        n_epochs=6,
        seed=0,
    ).learn(800_000)

    world = Pendulum(200, seed=1, limit=1000)
    obs = world.reset()
    for _ in range(400):
        obs = world.step(model.predict(obs, deterministic=True)[0])[0]
    print(f"upright after 8 seconds: {np.mean(np.abs(world.state[:, 0]) < 0.2):.0%}")

    export_onnx(
        ActorCritic(model.policy),
        "pendulum.onnx",
        {"obs": torch.zeros(1, 3)},
        ["torque", "mean", "std", "value"],
        {"algorithm": "PPO (Stable-Baselines3)", "obs": "cos(angle), sin(angle), spin / 4"},
        unbatched=("std",),
    )


if __name__ == "__main__":
    main()
