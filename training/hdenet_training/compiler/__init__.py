"""From a fitted network to one ONNX file."""
