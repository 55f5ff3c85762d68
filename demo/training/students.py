"""Trains two imitators of the late cart-pole checkpoint: one with memory, and an ensemble."""

import numpy as np
import torch
from safetensors.torch import save_file
from stable_baselines3 import PPO
from torch import nn

from export import export_onnx
from worlds import POLICIES, CartPole

MEMORY = 24
MEMBERS = 8


def teacher_push(teacher: PPO, states: torch.Tensor) -> torch.Tensor:
    """The teacher's mean push, from -1 to 1."""
    with torch.no_grad():
        chances = teacher.policy.get_distribution(states.reshape(-1, 4)).distribution.probs
    return (chances[:, 2] - chances[:, 0]).reshape(*states.shape[:-1], 1)


class Recurrent(nn.Module):
    """Sees position and angle only, so it has to work the two speeds out from its memory."""

    def __init__(self) -> None:
        super().__init__()
        self.gru = nn.GRU(2, MEMORY)
        self.head = nn.Sequential(nn.Linear(MEMORY, 32), nn.Tanh(), nn.Linear(32, 3))

    def over_time(self, obs: torch.Tensor, memory: torch.Tensor | None = None) -> tuple[torch.Tensor, torch.Tensor]:
        """Gives the push, speed and spin for each step, and the last memory."""
        hidden, memory = self.gru(obs * torch.tensor([2.0, 8.0]), memory)
        return self.head(hidden), memory

    def forward(self, obs: torch.Tensor, memory: torch.Tensor) -> tuple[torch.Tensor, ...]:
        out, memory = self.over_time(obs[None], memory[None])
        return out[0, :, :1].clamp(-1, 1), out[0, :, 1:], memory[0]


def drive(student: Recurrent, teacher: PPO, world: CartPole, steps: int, share: float) -> tuple[torch.Tensor, ...]:
    """Gives the states met, and which came before a fall. The student drives `share` of the carts."""
    states, standing = [torch.tensor(world.reset())], [torch.ones(world.num_envs, dtype=torch.bool)]
    memory = torch.zeros(world.num_envs, MEMORY)
    driven = torch.rand(world.num_envs, 1) < share
    for _ in range(steps - 1):
        with torch.no_grad():
            push, _, memory = student(states[-1][:, ::2], memory)
        push = torch.where(driven, push, teacher_push(teacher, states[-1]))
        obs, _, done, _ = world.step(push[:, 0].numpy() + 1)
        states.append(torch.tensor(obs))
        standing.append(standing[-1] & torch.tensor(~done))
    return torch.stack(states), torch.stack(standing)


def train_recurrent(teacher: PPO) -> None:
    """DAgger: the student drives more and more, and the teacher says what it should have done."""
    student, world, rounds, updates = Recurrent(), CartPole(512, seed=2), 40, 150
    optimizer = torch.optim.Adam(student.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 1e-2, total_steps=rounds * updates, pct_start=0.1)
    for done in range(rounds):
        states, standing = drive(student, teacher, world, 120, min(0.8, done / 15))
        targets = torch.cat([teacher_push(teacher, states), states[..., 1::2]], dim=-1)
        for _ in range(updates):
            # Windows start anywhere with an empty memory, as after a wipe.
            start = int(torch.randint(0, 90, ())) * int(torch.rand(()) > 0.3)
            window = slice(start, start + 30), torch.randint(0, world.num_envs, (64,))
            errors = student.over_time(states[window][..., ::2])[0] - targets[window]
            loss = (errors**2 * torch.tensor([1, 0.3, 0.3]))[1:][standing[window][1:]].mean()
            optimizer.zero_grad()
            loss.backward()
            nn.utils.clip_grad_norm_(student.parameters(), 0.5)
            optimizer.step()
            schedule.step()
    standing = drive(student, teacher, CartPole(200, seed=1, shove=1.5, limit=2000), 1000, 1)[1]
    print(f"recurrent, upright after 20 seconds of shoves: {standing[-1].float().mean():.0%}")
    export_onnx(
        student,
        "cartpole-memory.onnx",
        {"obs": torch.zeros(1, 2), "memory": torch.zeros(1, MEMORY)},
        ["push", "speeds", "next_memory"],
        {"algorithm": "DAgger from a PPO teacher", "obs": "position, angle"},
    )


def train_ensemble(teacher: PPO) -> None:
    """Each member learns from a sample of its own of calm driving, so they part ways at large angles."""
    world = CartPole(64, seed=3, shove=1.0)
    seen = [world.reset()]
    for _ in range(200):
        seen.append(world.step(teacher.predict(seen[-1])[0])[0])
    states = torch.tensor(np.concatenate(seen))
    members = nn.ModuleList(
        nn.Sequential(nn.Linear(4, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 1))
        for _ in range(MEMBERS)
    )
    for member in members:
        sample = states[torch.randint(0, len(states), (2000,))]
        targets = teacher_push(teacher, sample)
        optimizer = torch.optim.Adam(member.parameters())
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-2, total_steps=1000)
        for _ in range(1000):
            rows = torch.randint(0, len(sample), (128,))
            loss = nn.functional.mse_loss(member(sample[rows]), targets[rows])
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
    save_file(members.state_dict(), POLICIES / "cartpole-ensemble.safetensors")


def main() -> None:
    torch.set_num_threads(1)
    teacher = PPO.load(POLICIES / "cartpole-late.zip", custom_objects={"clip_range": 0.2})
    torch.manual_seed(0)
    train_recurrent(teacher)
    train_ensemble(teacher)


if __name__ == "__main__":
    main()
