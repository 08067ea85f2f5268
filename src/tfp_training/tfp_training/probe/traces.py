"""A frozen policy's features and memory along demonstrations, at its query period."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from tfp_core.bags import Bag
from tfp_core.bags.annotations import edited_take, read_annotations
from tfp_core.checkpoint import Checkpoint
from tfp_core.config.goals import Goal, draw_goal
from tfp_core.sensing.intervals import interval_s
from tfp_core.sensing.observation import Observation
from tfp_core.sensing.stamps import NS_PER_S, to_ns, to_s
from tfp_sim.collection import FIRST_EVALUATION_SEED, aim_scene
from tfp_sim.demonstration import demonstrate
from tfp_sim.scenes.interception import Interception
from tfp_training.data.episode import Episode
from tfp_training.evaluation import observe, open_scene
from tfp_training.training.histories import nominal_history

Floats = NDArray[np.floating]


@dataclass(frozen=True)
class Trace:
    """One episode of T queries. Times are seconds since the first."""

    times_s: Floats
    events: Mapping[str, float]
    frames: NDArray[np.uint8]  # (T, height, width, 3), of the reference camera
    features: Floats  # (T, F), the encoded observation
    memory: Floats  # (T, C), what the policy acts on
    time_constants_s: Floats  # (T, C), or (T, 0) if the memory has none
    write_gains: Floats
    velocity_m_s: float | None = None  # of a moving target


@torch.no_grad()
def _trace(
    checkpoint: Checkpoint,
    observations: Sequence[Observation],
    events_ns: Mapping[str, int],
    instruction: str,
    goal: Goal,
    velocity_m_s: float | None = None,
) -> Trace:
    policy, cameras = checkpoint.policy, checkpoint.info.config.cameras
    images = {c.name: np.stack([seen.images[c.name] for seen in observations]) for c in cameras}
    joints = torch.tensor(np.stack([seen.state for seen in observations]), dtype=torch.float32)
    tensors = {name: torch.from_numpy(frames) for name, frames in images.items()}
    checkpoint.info.check_goal(goal)
    goals = torch.tensor([[goal[name] for name in checkpoint.info.config.goals]] * len(joints))
    frames = policy.frames(tensors, joints, [instruction] * len(joints), goal=goals.float())
    features = policy.with_goal(policy.backbone.encode(frames), frames)
    stamps_ns = [int(seen.stamp_ns) for seen in observations]
    state, steps = policy.memory.initial_state(), []
    for seen, before_ns, now_ns in zip(features, [None, *stamps_ns], stamps_ns, strict=False):
        steps.append(
            policy.memory(seen[None], state, torch.tensor([interval_s(before_ns, now_ns)]))
        )
        state = steps[-1].state
    states, time_constants_s, write_gains = (torch.cat(part) for part in zip(*steps, strict=True))
    return Trace(
        (np.array(stamps_ns) - stamps_ns[0]) / NS_PER_S,
        {"start": 0.0} | {name: to_s(at_ns - stamps_ns[0]) for name, at_ns in events_ns.items()},
        images[cameras[0].name],
        features.numpy(),
        policy.memory.read(states).numpy(),
        time_constants_s.numpy(),
        write_gains.numpy(),
        velocity_m_s,
    )


def scripted_traces(checkpoint: Checkpoint, seed: int = 0) -> Iterator[Trace]:
    """An endless run of scripted demonstrations, in the unseen scenes of `tfp evaluate`."""
    config = checkpoint.info.config
    with closing(open_scene(config)) as scene:
        for scene_seed in itertools.count(FIRST_EVALUATION_SEED + seed):
            goal = draw_goal(checkpoint.info.goal_ranges, scene_seed)
            aim_scene(scene, config, goal)
            observations, due_ns = [], 0
            for _ in demonstrate(scene, scene_seed):
                if (now_ns := to_ns(scene.time_s)) >= due_ns:
                    observations.append(observe(scene, config, now_ns))
                    due_ns = now_ns + to_ns(config.observation.query_period_s)
            events_ns = {name: to_ns(at_s) for name, at_s in scene.outcome().events.items()}
            velocity = scene.velocity_m_s if isinstance(scene, Interception) else None
            yield _trace(checkpoint, observations, events_ns, config.instruction, goal, velocity)


def _events_ns(path: Path) -> dict[str, int]:
    """The take's first of each name, and the marks of `tfp annotate` as mark_1, mark_2, ..."""
    marked = read_annotations(path)
    with Bag(path) as bag:
        events = edited_take(bag.take, marked).events if bag.take else ()
    recorded = {event.name: event.stamp_ns for event in reversed(events)}
    marks_ns = sorted(event.stamp_ns for event in marked.events) if marked else []
    return recorded | {f"mark_{number}": at_ns for number, at_ns in enumerate(marks_ns, start=1)}


def recorded_traces(checkpoint: Checkpoint, episodes: Sequence[Episode]) -> Iterator[Trace]:
    for episode in episodes:
        history = nominal_history(episode, checkpoint.info.config)
        observations = [episode.observation(frame) for frame in history.frames.tolist()]
        events_ns = _events_ns(episode.path)
        yield _trace(checkpoint, observations, events_ns, episode.instruction, episode.goal)
