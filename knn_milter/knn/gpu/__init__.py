"""The CUDA back end, and the only place that imports CUDA. `devices.open_gpus` is the way in."""
