"""From bytes to what a reader sees. `message` needs neither NumPy nor Numba, so that storing an example is quick."""
