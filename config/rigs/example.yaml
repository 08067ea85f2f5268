# An A1 with a G1 gripper, a RealSense and a USB wrist camera. Nothing here is measured: copy it,
# then run `tfp calibrate COPY --first-power`. Only `link` and the cameras have no default.
format: 1  # Version of this file's format.
link: ros1  # ros1: the vendor's Noetic driver, through the relay. ros2: its Humble SDK.

ros1:  # For `link: ros1`. The relay's own flags name the ROS 1 topics.
  socket: /tmp/tfp-a1/relay.sock  # The relay's Unix socket.

ros2:  # For `link: ros2`: the vendor's topics.
  joint_states: /joint_states_host  # From the arm.
  gripper_stroke: /gripper_stroke_host  # From the arm.
  arm_status: /arm_status_host  # From the arm.
  tracker_target: /arm_joint_target_position  # To the tracker.
  tracker_output: /arm_joint_command_staged  # From the tracker. Remap its output to this.
  arm_command: /arm_joint_command_host  # To the arm.
  gripper_command: /gripper_position_control_host  # To the arm.

serial_port: /dev/galaxea_a1  # The arm's USB device, which the vendor's driver opens.

gripper:  # The gripper on the flange.
  model: G1  # Start the vendor's driver for the same.
  stroke_m: null  # Full opening. Unset: 0.06 for a G1, 0.104 for a G2.

cameras:  # By the names that the task's config gives them.
  static:
    kind: realsense  # `external` takes the images from another driver's topic.
    device: ''  # RealSense serial number or recording, V4L2 path, or the external topic.
    size: [640, 480]  # Width and height.
    rate_hz: 30  # Frame rate; one that the camera offers.
    exposure_s: null  # Locks the exposure time. Automatic if not given.
    white_balance_k: null  # Locks the white balance. Automatic if not given.
    pixel_format: MJPG  # What a `usb` camera sends over the cable.
    stamp_offset_s: 0.0  # Added to every stamp: negative if the stamps are late.
    max_age_s: 0.25  # A capture time this long before arrival is taken to be wrong.
    reconnect_s: 20.0  # How long to try to get a lost camera back.
    jpeg_quality: 95  # For a `compressed` camera.
  wrist:
    kind: usb  # `external` takes the images from another driver's topic.
    device: /dev/v4l/by-id/YOUR-WRIST-CAMERA-video-index0  # RealSense serial number or recording, V4L2 path, or the external topic.
    size: [640, 480]  # Width and height.
    rate_hz: 30  # Frame rate; one that the camera offers.
    exposure_s: null  # Locks the exposure time. Automatic if not given.
    white_balance_k: null  # Locks the white balance. Automatic if not given.
    pixel_format: MJPG  # What a `usb` camera sends over the cable.
    stamp_offset_s: 0.0  # Added to every stamp: negative if the stamps are late.
    max_age_s: 0.25  # A capture time this long before arrival is taken to be wrong.
    reconnect_s: 20.0  # How long to try to get a lost camera back.
    jpeg_quality: 95  # For a `compressed` camera.

tool_offset_m: [0.0, 0.0, 0.075]  # The guarded point, in the flange's frame.
table_height_m: 0.0  # The table's z in `base_link`.
table_margin_m: 0.01  # The tool stays this far above.

box:  # Where the tool may be, in `base_link`.
  lower_m: [0.04, -0.3, 0.0]  # Smallest x, y, z.
  upper_m: [0.55, 0.3, 0.55]  # Largest x, y, z.

home_rad: [0.0, 1.5, -1.25, -1.5708, 1.3208, 0.0]  # Where episodes start.
home_opening_m: 0.012  # The gripper's opening once the arm is home.
park_rad: [0.0, 0.0, 0.0, 0.0, 0.0, 0.0]  # Where the arm rests without power. Zeros are the folded pose.

limits:  # Bounds on every command.
  lower_rad: [-2.8798, 0.0, -3.3161, -2.8798, -1.6581, -1.8326]  # Joints 1 to 6.
  upper_rad: [2.8798, 3.1415, 0.0, 2.8798, 1.6581, 1.8326]  # Joints 1 to 6.
  velocity: [1.5, 1.5, 1.5, 2.0, 2.0, 2.0, 0.15]  # rad/s, and last the gripper in m/s.
  acceleration: [8.0, 8.0, 8.0, 12.0, 12.0, 12.0, 1.5]  # rad/s², and last the gripper in m/s².

guards:  # Timing and thresholds. Each is also a parameter of the driver node.
  actuation_delay_s: 0.0  # How far the arm trails a command. Chunks run this early.
  feedback_timeout_s: 0.25  # Fault without valid feedback.
  status_timeout_s: 1.0  # Fault without the motors' status.
  chunk_timeout_s: 2.0  # The hold latches this long after a chunk runs out.
  max_chunk_age_s: 1.0  # An older stamp is refused.
  teleop_timeout_s: 0.25  # Hold when targets stop for this long.
  max_start_gap_rad: 0.2  # A source's first target must be this near the measured pose.
  max_tracking_error_rad: 0.25  # Fault when an arm joint is this far from its command.
  tracking_grace_s: 0.1  # How long that error may last.
  home_speed_rad_s: 0.3  # Top joint speed of homing and parking.
  home_lift_m: 0.1  # Homing first lifts the tool by this.

tracker:  # What the output of the vendor's joint tracker must satisfy to reach the motors.
  alignment_rad: 0.05  # Output is first forwarded once it is this near the measured pose.
  max_gap_rad: 0.5  # Output further than this from the target or the arm is never forwarded.
  max_jump_rad: 0.15  # Largest step between outputs, or away from the target, on top of 3 rad/s.
  timeout_s: 0.25  # The tracker may be silent for this long.
  max_kp: 500.0  # Largest stiffness, N m/rad.
  max_kd: 200.0  # Largest damping, N m s/rad.
  max_torque_nm: 40.0  # Largest feed-forward torque.

motors:  # Status bits that are no fault. Every other bit latches one.
  ignored_arm_bits: 64  # Mask for the six arm motors. 64 means idle.
  ignored_gripper_bits: null  # Mask for the gripper. Unset: 64, and for a G2 also 8.

calibrated: []  # Steps that `tfp calibrate` has done.
