"""`--against`: telling what a branch broke from what its base had broken already."""
