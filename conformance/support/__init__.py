"""What the tests, the suite, the fuzzer and the recorders share."""
