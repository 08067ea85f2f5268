"""Message definitions without ROS: the text that a bag stores, and decoders built from it."""

from __future__ import annotations

import functools
import struct
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from tfp_core.errors import TfpError

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

IMAGE = "sensor_msgs/msg/Image"
COMPRESSED_IMAGE = "sensor_msgs/msg/CompressedImage"
JOINT_STATE = "sensor_msgs/msg/JointState"
IMAGE_TYPES = (IMAGE, COMPRESSED_IMAGE)
VIDEO_TYPES = ("foxglove_msgs/msg/CompressedVideo", "ffmpeg_image_transport_msgs/msg/FFMPEGPacket")
CAMERA_TYPES = (*IMAGE_TYPES, *VIDEO_TYPES)
JOINT_TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
NUMBER_TYPES = tuple(
    f"std_msgs/msg/Float{bits}{kind}" for kind in ("MultiArray", "") for bits in (64, 32)
)
COMMAND_TYPES = (JOINT_STATE, JOINT_TRAJECTORY, *NUMBER_TYPES)


def full_type(name: str) -> str:
    """`pkg/msg/Type`, also for the `pkg/Type` of ROS 1 and early ROS 2."""
    return name.replace("/", "/msg/") if name.count("/") == 1 else name


@functools.cache
def standard_types(ros1: bool = False) -> Typestore:
    """The types that ROS itself ships. Shared: register nothing in it."""
    from rosbags.typesys import Stores, get_typestore  # slow, and most nodes never need it

    return get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.ROS2_JAZZY)


def decode_cdr_image(data: bytes, type_name: str = IMAGE) -> Any:
    """A serialised image as a message whose pixels are a view of `data`, not a copy.

    Spare bytes at the end are ignored, as ROS ignores them and `deserialize_cdr` does not.
    """
    from rosbags.serde import SerdeError

    types, view = standard_types(), memoryview(data)
    kind = types.get_msgdef(type_name)
    readers = {b"\0\0": kind.deserialize_cdr_be, b"\0\1": kind.deserialize_cdr_le}
    try:
        return readers[bytes(view[:2])](view[4:], 0, kind.cls, types)[0]
    except (SerdeError, LookupError, struct.error, AssertionError, ValueError) as error:
        raise TfpError(f"the message is not a valid {type_name}.") from error


@functools.lru_cache(maxsize=64)
def types_from(definitions: tuple[tuple[str, str], ...], ros1: bool = False) -> Typestore:
    """Types from (type, .msg or IDL text) pairs, with the standard ones that they leave out."""
    from rosbags.typesys import Stores, get_types_from_idl, get_types_from_msg, get_typestore

    types = dict(standard_types(ros1).fielddefs)
    for name, text in definitions:
        separator = "=" * 80 + "\nIDL: "
        if separator in text:
            for part in text.split(separator)[1:]:
                lines = part.splitlines()[1:]
                idl = "\n".join(line for line in lines if not line.startswith("#include"))
                types.update(get_types_from_idl(idl))
        else:
            types.update(get_types_from_msg(text, name))
    store = get_typestore(Stores.EMPTY)
    store.register({name: fields for name, fields in types.items() if name not in store.fielddefs})
    return store


def message_definition(type_name: str, sources: Mapping[str, str] | None = None) -> str:
    """The `ros2msg` schema of a type, with every type that it depends on appended.

    `sources` holds the .msg text of the types that ROS does not ship, by type name.
    """
    from rosbags.typesys import TypesysError

    pairs = tuple((full_type(name), text) for name, text in (sources or {}).items())
    try:
        store = types_from(pairs) if pairs else standard_types()
        return store.generate_msgdef(full_type(type_name), ros_version=2)[0]
    except (TypesysError, KeyError) as error:
        raise TfpError(
            f"{type_name}: no usable message definition ({error}). Pass the text of its .msg file."
        ) from error
