"""The policy node, the episode manager, bring-up and the launch files."""
