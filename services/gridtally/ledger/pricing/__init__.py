"""What a job costs under a site's rules."""
