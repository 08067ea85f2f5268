"""The checks of `tfp doctor`. None of them moves anything."""
