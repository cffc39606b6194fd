"""The functions of neural networks, in PyTorch's layouts."""

from frit._frit._nn import *
from frit._module import Module
