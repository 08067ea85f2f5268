"""The leader arm, through the maker's servo library on a pseudo-terminal."""

import contextlib
import math
from pathlib import Path

import mujoco
import numpy as np
import pytest

from patience import wait_for
from servo_bus import FakeServos
from tfp_core.errors import TfpError
from tfp_recorder import calibrate_leader
from tfp_recorder.teleop.calibration import load_calibration
from tfp_recorder.teleop.feetech import ServoBus
from tfp_recorder.teleop.servo_leader import ServoLeader
from tfp_sim import a1

pytest.importorskip("scservo_sdk", reason="needs the 'leader' extra")

SAMPLE = Path(__file__).parent / "data" / "leader_format_1.yaml"


@pytest.fixture
def servos(tmp_path):
    servos = FakeServos(tmp_path / "leader")
    yield servos
    servos.unplug()


def test_reads_seven_servos_and_lets_them_turn(servos):
    servos.counts.update({0: 0, 1: 4095, 2: -300})  # a negative count reads as over 30000 raw
    with contextlib.closing(ServoBus(str(servos.port), range(7))) as bus:
        assert bus.read_counts() == [0, 4095, -300, 2048, 2048, 2048, 2048]
        servos.replies_to_corrupt = 1
        assert bus.read_counts() == [0, 4095, -300, 2048, 2048, 2048, 2048]
        with pytest.raises(TfpError, match="nothing else has the port open"):
            ServoBus(str(servos.port), range(7))
        del servos.counts[3]
        with pytest.raises(TfpError, match="stopped answering"):
            bus.read_counts()
    assert set(servos.torque.values()) == {0}


def test_a_missing_servo_or_port_is_named(servos, tmp_path):
    del servos.counts[0]
    with pytest.raises(TfpError, match=r"no answer from servo 0\..*SO-100"):
        ServoBus(str(servos.port), range(7))
    with pytest.raises(TfpError, match=r"nowhere: cannot be used.*USB cable"):
        ServoBus(str(tmp_path / "nowhere"), range(7))


def test_an_unplugged_leader_gives_no_poses_until_it_is_back(servos):
    calibration = load_calibration(SAMPLE).model_copy(update={"port": str(servos.port)})
    with contextlib.closing(ServoLeader(calibration)) as leader:
        assert wait_for(leader.take, "a pose").angles[0] == pytest.approx(-math.pi)
        servos.unplug()
        assert str(servos.port) in wait_for(lambda: leader.problem, "the problem")
        leader.take()
        servos.counts[0] = 1024
        servos.plug_in()
        assert wait_for(leader.take, "a pose").angles[0] == pytest.approx(-math.pi / 2)


def test_calibration_measures_directions_and_a_gripper_that_wraps(servos, tmp_path, monkeypatch):
    servos.counts.update({1: 3900, 6: 3900})
    # The operator first moves the wrong joint, then too little; each is asked for again.
    moves = [(2, 500), (0, 20), (0, -500), (1, 500), (2, -500), (3, -500), (4, 500), (5, -500)]
    steps = iter(step for move in [*moves, (6, 600)] for step in ((0, 0), move))

    def operator(prompt):
        servo, counts = next(steps)
        servos.counts[servo] = (servos.counts[servo] + counts) % 4096

    monkeypatch.setattr("builtins.input", operator)
    out = tmp_path / "new" / "leader.yaml"
    calibrate_leader.command(str(servos.port), out)
    expected = load_calibration(SAMPLE).model_copy(update={"port": str(servos.port)})
    assert load_calibration(out) == expected
    openings = [expected.pose([0] * 6 + [counts]).opening for counts in (3800, 3900, 104, 404, 600)]
    assert openings == pytest.approx([0, 0, 0.5, 1, 1])
    with pytest.raises(TfpError, match="already exists"):
        calibrate_leader.command(str(servos.port), out)


def test_the_calibration_s_wording_matches_the_arm():
    model = a1.arm_model()
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    up, left, forward = np.eye(3)[[2, 1, 0]]
    # Folded, the upper arm points backward and the forearm forward.
    described = [up, left, -left, forward, up, forward]
    for axis, said, (_, sign) in zip(data.xaxis, described, calibrate_leader.MOVES, strict=False):
        assert axis @ said == pytest.approx(sign, abs=1e-3)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "newer release"),
        ("[0, 1,", "[1, 1,", "twice"),
        ("[-1, 1,", "[0, 1,", "signs"),
        ("404", "3901", "nearly the same"),
    ],
)
def test_a_bad_calibration_is_refused(tmp_path, old, new, message):
    path = tmp_path / "leader.yaml"
    path.write_text(SAMPLE.read_text().replace(old, new))
    with pytest.raises(TfpError, match=message):
        load_calibration(path)


@pytest.mark.parametrize("ids", ["1,2,3,4,5,6", "1,1,2,3,4,5,6", "a", "0,1,2,3,4,5,254"])
def test_bad_ids_are_refused_before_the_port_is_opened(tmp_path, ids):
    with pytest.raises(TfpError, match="seven different IDs"):
        calibrate_leader.command(str(tmp_path / "port"), tmp_path / "leader.yaml", ids)
