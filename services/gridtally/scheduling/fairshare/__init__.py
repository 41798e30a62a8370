"""Fair-share factors, and the shares that grants give each Slurm account."""
