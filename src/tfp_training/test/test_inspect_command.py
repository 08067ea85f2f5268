import json

from sample_takes import STATIC, WRIST, frames, joints, messages, ticks, write_foreign, write_take
from tfp_core.config import load_config
from tfp_training.cli import main
from tfp_training.data.loading import load_episode


def test_a_folder_says_which_takes_to_redo_and_why(tmp_path, capsys):
    for number, hold_s in enumerate([3.0, 3.1, 2.9, 3.0, 2.1, 3.05]):
        unplugged = {"wrist": frames(WRIST, ticks(10, 2))} if number == 2 else {}
        write_take(tmp_path / f"t{number}", messages(6, hold_s, **unplugged))
    (tmp_path / "t6.mcap").touch()
    assert main(["inspect", str(tmp_path), "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    bags = result["bags"]
    assert bags[0]["topics"][STATIC] == {"type": "sensor_msgs/msg/Image", "count": 61}
    assert (bags[0]["path"], bags[0]["complete"], bags[0]["problems"]) == (
        str(tmp_path / "t0"),
        True,
        [],
    )
    assert result["summary"]["redo"] == [str(tmp_path / name) for name in ("t2", "t4", "t6.mcap")]
    assert bags[2]["reasons"][0].startswith(f"{WRIST}: a gap of 4.00 s")
    assert bags[4]["reasons"][0].startswith("the hold is an outlier")
    assert main(["inspect", str(tmp_path)]) == 0
    assert "Redo 3: t2, t4, t6.mcap" in capsys.readouterr().out


def test_status_is_0_for_a_cut_bag_and_2_for_an_unreadable_one(tmp_path, capsys):
    file = write_take(tmp_path / "take") / "take_0.mcap"
    file.write_bytes(file.read_bytes()[:-500])
    assert main(["inspect", str(file.parent)]) == 0
    assert "is cut off" in capsys.readouterr().out
    file.write_bytes(b"")
    assert main(["inspect", str(file.parent)]) == 2
    assert "take_0.mcap: is empty" in capsys.readouterr().err


def test_words_from_a_bag_are_neither_markup_nor_terminal_codes(tmp_path, capsys):
    write_take(tmp_path / "take", messages(1), interrupted="[/bold] \x1b[2J")
    assert main(["inspect", str(tmp_path)]) == 0
    assert "[/bold] ?[2J" in capsys.readouterr().out


def test_a_drafted_config_loads_the_unfamiliar_bag(tmp_path, capsys):
    rows = messages(
        static=frames("/ur/front/color/image_raw", ticks(5)),
        wrist=frames("/ur/a_wrist/image_raw", ticks(4)) + frames("/ur/front/depth/image", ticks(5)),
        states=joints("/ur/joint_states", ticks(50), ("z", "wheel", "a"), move=lambda t: [t, 0, 1]),
        commands=joints("/ur/joint_cmd", ticks(50), ("a", "z")),
    )
    bag, draft = write_foreign(tmp_path / "my run", "sqlite", rows), tmp_path / "task.yaml"
    arguments = ["inspect", str(bag), "--draft-config", str(draft)]
    assert main(arguments) == 0
    config = load_config(draft)
    assert (config.name, config.robot.joints) == ("my_run", ("z", "a"))
    assert [(c.name, c.size) for c in config.cameras] == [
        ("front", (96, 72)),
        ("a_wrist", (96, 72)),
    ]
    assert config.observation.query_period_s == 0.2
    episode = load_episode(bag, config)
    assert (len(episode), episode.warnings) == (31, ())
    assert main(arguments) == 2
    assert "never overwritten" in capsys.readouterr().err
