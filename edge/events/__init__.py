"""From class activity to messages: when an event starts and ends, and what is said of it."""
