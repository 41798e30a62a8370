"""Reports how much data each project stores."""
