"""From bytes to features. `message` needs neither NumPy nor Numba, so that storing one example is quick."""
