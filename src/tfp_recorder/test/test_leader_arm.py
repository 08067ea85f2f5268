"""The leader arm, through the maker's servo library on a pseudo-terminal."""

import contextlib
import math
from pathlib import Path

import numpy as np
import pytest

from driven_arm import DrivenArm
from patience import wait_for
from servo_bus import FakeServos
from tfp_core.arm import Kinematics, load_arm
from tfp_core.errors import TfpError
from tfp_recorder import calibrate_leader
from tfp_recorder.teleop.calibration import load_calibration
from tfp_recorder.teleop.feetech import ServoBus
from tfp_recorder.teleop.servo_leader import ServoLeader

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
    openings = [
        expected.pose([0] * 6 + [counts]).openings[0] for counts in (3800, 3900, 104, 404, 600)
    ]
    assert openings == pytest.approx([0, 0, 0.5, 1, 1])
    with pytest.raises(TfpError, match="already exists"):
        calibrate_leader.command(str(servos.port), out)


UP, LEFT, FORWARD = np.eye(3)[[2, 1, 0]]


@pytest.mark.parametrize(
    ("name", "described"),
    [
        # Folded, the A1's upper arm points backward and its forearm forward.
        ("a1", [UP, LEFT, -LEFT, FORWARD, UP, FORWARD]),
        ("so101", [UP, LEFT, -LEFT, -LEFT, FORWARD]),
    ],
)
def test_the_calibration_s_wording_matches_the_arm(name, described):
    arm = load_arm(name)
    axes = Kinematics(arm).jacobian(np.zeros(arm.dof))[3:].T
    moves = calibrate_leader.PROCEDURES[name].moves
    for axis, said, (_, sign) in zip(axes, described, moves, strict=True):
        assert axis @ said == pytest.approx(sign, abs=1e-3)


def test_a_stock_so101_leader_is_calibrated_and_drives_an_so101(tmp_path, monkeypatch):
    servos = FakeServos(tmp_path / "leader", ids=range(1, 7))
    moves = [(1, -500), (2, 500), (3, -500), (4, 500), (5, -500), (6, 1200)]
    steps = iter(step for move in moves for step in ((1, 0), move))

    def operator(prompt):
        servo, counts = next(steps)
        servos.counts[servo] += counts

    monkeypatch.setattr("builtins.input", operator)
    out = tmp_path / "leader.yaml"
    try:
        with pytest.raises(TfpError, match=r"no answer from servo 0\..*--arm so101"):
            calibrate_leader.command(str(servos.port), out)
        calibrate_leader.command(str(servos.port), out, arm="so101")
    finally:
        servos.unplug()
    calibration = load_calibration(out)
    assert calibration.signs == (1, 1, 1, -1, 1)

    so101 = load_arm("so101")
    start = np.zeros(6)
    arm = DrivenArm(start, so101, box=None, teleop="leader", leader_angles=len(calibration.signs))

    def lead(joint_counts, gripper_counts):
        pose = calibration.pose([joint_counts] * 5 + [gripper_counts])
        arm.run(2, lambda: arm.control.move(pose, arm.now_s))

    lead(2048, 2048)
    arm.press("c")
    lead(2048, 2048)
    assert arm.joints == pytest.approx(start)
    lead(2048 + 256, 2048 + 1200)
    turn = math.tau / 16
    expected = [turn, turn, turn, -turn, turn, so101.grippers[0].open]
    assert arm.joints == pytest.approx(expected, abs=1e-3)
    with pytest.raises(
        TfpError, match="leader has 5 joints besides its gripper, but the arm has 6"
    ):
        DrivenArm(teleop="leader", leader_angles=5)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format: 1", "format: 2", "newer release"),
        ("[0, 1,", "[1, 1,", "twice"),
        ("[-1, 1,", "[0, 1,", "signs"),
        ("[-1, 1,", "[1,", "a servo for each of the signs"),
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
    with pytest.raises(TfpError, match="7 different IDs"):
        calibrate_leader.command(str(tmp_path / "port"), tmp_path / "leader.yaml", ids)
