"""The Galaxea A1 in MuJoCo: task scenes, success rules, scripted demonstrators and schedules."""
