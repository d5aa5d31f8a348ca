"""TensorRT through pycuda. Neither is imported until it is needed."""
