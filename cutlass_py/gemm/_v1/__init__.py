"""The device-side classes of CUTLASS 1.x."""
