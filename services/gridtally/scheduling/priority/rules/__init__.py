"""Pure rules that explain a Slurm job's priority and project it forward."""
