"""Arms in MuJoCo: task scenes, success rules, scripted demonstrators and schedules."""
