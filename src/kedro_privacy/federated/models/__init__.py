"""The learners. Each runs at every party of a team, which may be a team of one."""
