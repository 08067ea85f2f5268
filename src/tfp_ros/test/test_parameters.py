import pytest
import rclpy
from std_msgs.msg import Bool

from tfp_core.config import Section
from tfp_core.errors import TfpError
from tfp_ros.parameters import declare_parameters


class Parameters(Section):
    label: str = ""


def label_from(*arguments):
    context = rclpy.Context()
    rclpy.init(args=["--ros-args", *arguments], context=context)
    node = rclpy.create_node("reader", context=context)
    try:
        return declare_parameters(node, Parameters).label
    finally:
        node.destroy_node()
        context.shutdown()


@pytest.mark.parametrize("text", ["007", "1e3", "y"])
def test_text_that_ros_takes_for_something_else_is_refused_with_the_cure(text):
    with pytest.raises(TfpError, match="Quote it twice: -p label:="):
        label_from("-p", f"label:={text}")
    assert label_from("-p", f"label:='{text}'") == text


def test_messages_check_their_fields_as_humbles_do():
    with pytest.raises(AssertionError, match="must be of type 'bool'"):
        Bool(data=1)
