"""A LeRobot checkpoint's action for each line of JSON. This runs in LeRobot's Python."""

import json
import sys

import numpy as np
import torch
from lerobot.configs.policies import PreTrainedConfig
from lerobot.policies.factory import get_policy_class, make_pre_post_processors
from lerobot.policies.utils import prepare_observation_for_inference


def main(folder: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr  # LeRobot prints as it loads
    config = PreTrainedConfig.from_pretrained(folder)
    policy = get_policy_class(config.type).from_pretrained(folder)
    before, after = make_pre_post_processors(config, pretrained_path=folder)
    torch.manual_seed(0)
    for line in sys.stdin:
        asked = json.loads(line)
        if asked["first"]:
            policy.reset()
        seen = {"observation.state": np.array(asked["state"], np.float32)}
        for name, (shape, pixels) in asked["images"].items():
            picture = np.frombuffer(bytearray.fromhex(pixels), np.uint8).reshape(shape)
            seen[f"observation.images.{name}"] = picture
        batch = before(prepare_observation_for_inference(seen, torch.device("cpu")))
        with torch.inference_mode():
            action = after(policy.select_action(batch))
        print(json.dumps(action[0].tolist()), file=answers, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
