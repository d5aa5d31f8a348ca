"""Where sounds come from: noise floor, search, tracking."""
