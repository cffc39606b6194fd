"""The functions of neural networks, in PyTorch's layouts."""

from frit._frit._nn import *
