"""Files from the Hugging Face Hub, in the cache that `huggingface_hub` also reads and writes."""

from frit._frit._hub import *
from frit._public import publish

publish(globals())
