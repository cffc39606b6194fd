# Written by ./dev reference. Do not edit.
"""Pretrained models, and generating text with them."""

from frit._bert import Bert
from frit._frit._models import *
from frit._frit._nn import KeyValueCache
from frit._gpt2 import Gpt2
from frit._llama import Llama
from frit._vision import ResNet, Vit

__all__ = [
    "Bert",
    "ChatTemplate",
    "Conversation",
    "Generation",
    "Gpt2",
    "ImageClassifier",
    "ImageProcessor",
    "KeyValueCache",
    "LanguageModel",
    "Llama",
    "Prediction",
    "PromptCache",
    "ResNet",
    "SentenceEncoder",
    "SentencePipeline",
    "Vit",
]
