"""The conformance suite, its spec and oracles, and the package's other tests."""
