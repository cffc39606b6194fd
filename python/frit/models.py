"""Pretrained models, and generating text with them."""

from frit._bert import Bert
from frit._frit._models import *
from frit._frit._nn import KeyValueCache
from frit._gpt2 import Gpt2
from frit._llama import Llama
from frit._public import publish
from frit._vision import ResNet, Vit

publish(globals())
