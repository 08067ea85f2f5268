"""The made-up task of sample_takes, with the length of its hold as a goal."""

from sample_takes import SETTINGS, messages
from tfp_core.bags import BagWriter, TakeInfo
from tfp_core.config import TaskConfig
from tiny_policies import BACKBONE, MEMORY


def goal_config(goals=None, countdown=True, **training):
    model = {"backbone": BACKBONE, "memory": MEMORY, "countdown": countdown}
    timing = {"goals": goals or {"hold_s": [1, 6]}, "holds_s": ["hold_s"]}
    return TaskConfig.model_validate({**SETTINGS, **timing, "model": model, "training": training})


def write_goal_take(path, asked_s, held_s=None, **take):
    """Asked for a hold of `asked_s`, if that is not None. Its dip lasts `held_s`, or as asked."""
    held_s = held_s or asked_s
    goal = {} if asked_s is None else {"hold_s": asked_s}
    about = {"origin": "real", "source": "teleop", "outcome": "success", "goal": goal, **take}
    with BagWriter(path, TakeInfo.for_task(goal_config(), **about)) as writer:
        for topic, kind, log_time_ns, data in messages(held_s + 3, held_s):
            writer.add_topic(topic, kind)
            writer.write(topic, log_time_ns, data)
    return path
