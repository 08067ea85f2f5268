from tfp_ros.cameras import *  # noqa: F403
