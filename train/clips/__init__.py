"""Training examples from folders of clips."""

FALSE_PER_HOUR = 3.0  # The false names that thresholds allow in a site's recordings, by default.
