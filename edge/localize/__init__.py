"""Where sounds come from: SRP-PHAT, association, DOA refinement and track confirmation."""
