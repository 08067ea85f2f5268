# A plan for the arm. Each point is due at header.stamp + time_from_start.

std_msgs/Header header  # The stamp of the observation that the plan was made from.
string episode_id       # A driver refuses the chunks of an episode that has ended.
trajectory_msgs/JointTrajectory trajectory  # Has the same header.
