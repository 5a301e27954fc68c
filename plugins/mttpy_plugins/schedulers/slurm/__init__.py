"""Running inside a Slurm allocation."""
