"""Leaders ask for hours, time or a refund, and operators answer."""
