"""Dense layers of all an ensemble's members at once.

A layer is a 1x1 convolution over an image that is one pixel high, with a pixel for each row and a
group of channels for each member. onnxruntime runs that as one kernel with its bias and ReLU, where
matrix products would take a node for each member. It also sums in one order whatever the batch.
"""

from torch import Tensor

from hdenet_training.compiler.graph import Graph

CHANNEL_BLOCK = 16
"""The fast kernel needs each group to have a multiple of this many channels."""


def as_image(graph: Graph, x: str, n_channels: int) -> str:
    """[n_rows, n_channels] -> [1, n_channels, 1, n_rows]"""
    return graph.op("Transpose", graph.op("Reshape", x, [1, 1, -1, n_channels]), perm=[0, 3, 1, 2])


def as_rows(graph: Graph, image: str, n_channels: int) -> str:
    """The inverse of `as_image`."""
    return graph.op("Reshape", graph.op("Transpose", image, perm=[0, 2, 3, 1]), [-1, n_channels])


def dense(graph: Graph, image: str, weight: Tensor, bias: Tensor) -> str:
    """`weight` is [n_groups, d_out, d_in]. Each group reads its own `d_in` channels."""
    kernel = weight.flatten(0, 1)[..., None, None]
    return graph.op("Conv", image, kernel, bias.flatten(), group=len(weight))
