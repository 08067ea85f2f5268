"""Time LeRobot's default Diffusion Policy and a TFP checkpoint on the same observations.

    python benchmarks/lerobot_comparison.py BAGS [CHECKPOINT]

Run it in an environment that has both `lerobot` and this project. Everything uses one CPU thread.
LeRobot's weights are random, which does not change its speed.
"""

import json
import sys

import numpy as np
import torch
from lerobot.configs.types import FeatureType, PolicyFeature
from lerobot.policies.diffusion.configuration_diffusion import DiffusionConfig
from lerobot.policies.diffusion.modeling_diffusion import DiffusionPolicy

from tfp_core.allocator import reuse_large_buffers
from tfp_core.checkpoint import load_checkpoint
from tfp_training.bench.query import measure_query
from tfp_training.bench.timing import medians_s
from tfp_training.bench.training import measure_training
from tfp_training.data.loading import load_dataset

BATCH = 8  # lerobot-train's default


def main() -> None:
    torch.set_num_threads(1)
    reuse_large_buffers()
    checkpoint = load_checkpoint(sys.argv[2] if len(sys.argv) > 2 else "tea_steeping")
    config = checkpoint.info.config
    episodes = load_dataset(sys.argv[1], config).episodes
    episode = episodes[0]

    frames = np.arange(BATCH)[:, None] * 10 + [0, 2]  # LeRobot sees two observations
    seen = {"observation.state": torch.tensor(episode.states[frames])}
    for name, images in episode.images.items():
        pictures = torch.tensor(images[frames]).permute(0, 1, 4, 2, 3) / 255
        seen[f"observation.images.{name}"] = pictures
    stamps_ns = episode.stamps_ns[frames[:, :1]] + np.arange(16) * 100_000_000
    actions, labelled = episode.actions_at(stamps_ns)
    batch = {**seen, "action": torch.tensor(actions), "action_is_pad": torch.tensor(~labelled)}
    inputs = {
        k: PolicyFeature(FeatureType.VISUAL if "images" in k else FeatureType.STATE, v.shape[2:])
        for k, v in seen.items()
    }
    outputs = {"action": PolicyFeature(FeatureType.ACTION, actions.shape[2:])}
    theirs = DiffusionPolicy(
        DiffusionConfig(input_features=inputs, output_features=outputs, device="cpu")
    )
    optimiser = torch.optim.Adam(theirs.parameters(), lr=1e-4)

    def query() -> None:
        theirs.reset()
        theirs.select_action({key: value[:1, -1] for key, value in seen.items()})

    def learn() -> None:
        theirs(batch)[0].backward()
        optimiser.step()
        optimiser.zero_grad()

    ours = measure_query(checkpoint, episode, "cpu", 1) | measure_training(config, episodes, "cpu")
    figures = {
        "tfp_parameters": sum(p.numel() for p in checkpoint.policy.parameters()),
        **{f"tfp_{k}": ours[k] for k in ("query_ms", "query_eager_ms", "training_samples_per_s")},
        "lerobot_parameters": sum(p.numel() for p in theirs.parameters()),
    }
    theirs.eval()
    for steps, rounds in ((10, 3), (theirs.diffusion.num_inference_steps, 1)):
        theirs.diffusion.num_inference_steps = steps
        figures[f"lerobot_query_ms_{steps}_steps"] = 1e3 * medians_s(query, rounds=rounds)[0]
    theirs.train()
    figures["lerobot_training_samples_per_s"] = BATCH / medians_s(learn, rounds=3)[0]
    print(json.dumps(figures, indent=2))


if __name__ == "__main__":
    main()
