"""What the device-level operators and the library share: from a `Request` to a running kernel. Private."""
