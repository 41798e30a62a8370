"""The journal, which holds every decision, and the policy that follows from it."""
