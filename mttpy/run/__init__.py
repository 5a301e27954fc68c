"""Running a plan on the slots of an allocation."""
