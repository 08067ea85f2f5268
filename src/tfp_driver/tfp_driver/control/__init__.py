"""The driver's decisions, without ROS: who may move the arm, where, and when it must hold."""
