"""Low-level values. Private: users reach them under their C++ paths."""
