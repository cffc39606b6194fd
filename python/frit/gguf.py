"""The typed metadata of GGUF files. `frit.load` reads their tensors."""

from frit._frit._gguf import load_metadata, save
from frit._public import publish

publish(globals())
