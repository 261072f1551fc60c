"""Speed and memory figures. Run them with `nox -s bench`; the tests never collect them."""
