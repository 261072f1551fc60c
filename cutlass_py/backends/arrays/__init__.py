"""The caller's arrays: their layouts, their memory, and their libraries' pools and streams."""
