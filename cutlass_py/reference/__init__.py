"""What a product should be, computed without any of the back ends' arithmetic. Private."""

__all__: list[str] = []
