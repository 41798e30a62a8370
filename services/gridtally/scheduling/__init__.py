"""What Gridtally tells the schedulers, and what it explains about them."""
