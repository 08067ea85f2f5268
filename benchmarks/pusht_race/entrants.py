"""Who races. LeRobot's entrants are flags for its own trainer."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Ours:
    """A task, and the lengths of its runs. The rate decays to zero, so each is a run of its own."""

    label: str
    task: str
    steps: tuple[int, ...]
    trials: int = 100


@dataclass(frozen=True)
class Theirs:
    """One run, which is scored at its end."""

    label: str
    flags: tuple[str, ...]
    pilot_steps: int  # some ten seconds' worth, from which the number of steps is planned
    scored_early: bool = True  # also after a quarter of its planned steps
    trials: int = 50


# Ten of the hundred denoising steps. With all, an episode of the default model takes 18 minutes.
_TEN_STEPS = ("--policy.noise_scheduler_type=DDIM", "--policy.num_inference_steps=10")

ENTRANTS: dict[str, Ours | Theirs] = {
    "tfp": Ours("TFP", "pusht", steps=(250, 500, 1000, 2000)),
    "diffusion": Theirs(
        "Diffusion Policy, default",
        ("--policy.type=diffusion", *_TEN_STEPS),
        pilot_steps=3,
        scored_early=False,
        trials=10,
    ),
    # ResNet-18 is the smallest encoder that LeRobot takes, so the pictures are made smaller.
    "diffusion_small": Theirs(
        "Diffusion Policy, small",
        (
            "--policy.type=diffusion",
            "--policy.down_dims=[64,128,256]",
            "--policy.resize_shape=[72,72]",
            "--policy.crop_ratio=0.89",
            "--policy.optimizer_lr=1e-3",
            "--policy.scheduler_warmup_steps=100",
            "--batch_size=32",
            *_TEN_STEPS,
        ),
        pilot_steps=6,
    ),
    "act": Theirs("ACT, default", ("--policy.type=act",), pilot_steps=6),
    "act_small": Theirs(
        "ACT, small",
        (
            "--policy.type=act",
            "--policy.chunk_size=16",
            "--policy.n_action_steps=8",
            "--policy.dim_model=128",
            "--policy.n_heads=4",
            "--policy.dim_feedforward=512",
            "--policy.n_encoder_layers=2",
            "--policy.n_vae_encoder_layers=2",
            "--policy.optimizer_lr=3e-4",
            "--policy.optimizer_lr_backbone=1e-4",
            "--batch_size=32",
        ),
        pilot_steps=6,
    ),
}
