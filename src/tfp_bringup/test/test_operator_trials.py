"""Trials on a real arm from a terminal, with the fake arm in place of the real one."""

import json
import os
import select

import yaml

from a1_live_bench import Bench
from driver_graph import Graph
from tfp_core.bags import Bag


def test_an_operator_compares_two_checkpoints_with_the_keys(tmp_path):
    with Graph() as graph:
        bench = Bench(graph, tmp_path, "ros2")
        rig = yaml.safe_load(bench.rig.read_text())
        rig["guards"] |= {"home_speed_rad_s": 1.0, "home_lift_m": 0.02}
        bench.rig.write_text(yaml.safe_dump(rig))
        arguments = {
            "robot": "real",
            "rig": bench.rig,
            "namespace": graph.namespace,
            "output": tmp_path / "trials",
            "compare": "tea_steeping",
            "allow_simulated_checkpoint": "true",
            "silence_limit_s": 30,
            "slow_query_limit": 0,
        }
        command = ["tfp", "run", "tea_steeping", *(f"{k}:={v}" for k, v in arguments.items())]
        environment = {**bench.environment, "TFP_SIM_DOMAIN_ID": "1"}
        run, terminal = graph.run_in_terminal(*command, env=environment)
        screen = bytearray()

        def answer(prompt, key):
            def shown():
                while select.select([terminal], [], [], 0)[0]:
                    screen.extend(text := os.read(terminal, 4096))
                    print(text.decode(errors="replace"), end="")
                return prompt.encode() in screen

            graph.until(shown)
            del screen[: screen.index(prompt.encode()) + len(prompt)]
            os.write(terminal, key.encode())

        def start_trial():
            answer("press Enter to home", "\n")
            answer("press Enter to start", "\n")
            graph.until(lambda: graph.status.source == "policy")

        graph.until(graph.ready)
        assert not graph.status.enabled
        answer("SPACE stops", "")
        answer("stand clear", "\n ")  # the stop key outranks an Enter that comes with it
        answer("STOPPED", "")
        assert not graph.next_status().enabled
        screen.extend(b"press Enter to home")  # the question still stands
        start_trial()
        answer("SPACE stops", " ")
        answer("ended early", "")
        assert not graph.next_status().enabled
        answer("Verdict", "f")
        start_trial()
        answer("Enter ends", "\x13\n")  # Ctrl-S must not freeze the terminal
        answer("Verdict", "s")
        answer("95% interval", "")
        answer("Press p to park", "q")
        graph.until(lambda: run.poll() is not None)
        assert run.returncode == 0

    trials = json.loads((tmp_path / "trials" / "trials_001.json").read_text())["trials"]
    assert [(t["ended"], t["verdict"]["success"]) for t in trials] == [
        ("driver_stopped", False),
        ("canceled", True),
    ]
    for trial, outcome in zip(trials, ("failure", "success"), strict=True):
        with Bag(trial["bag"]) as bag:
            assert (bag.take.origin, bag.take.outcome) == ("real", outcome)
