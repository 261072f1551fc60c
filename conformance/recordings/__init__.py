"""Programs that record what a GPU does, so that tests without one can compare with it."""
