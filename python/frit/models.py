"""Pretrained models, and generating text with them."""

from frit._frit._models import *
