"""Running a plan. `session` has the whole run, `stage` one section, and `protocol` one test."""
