# Written by ./dev reference. Do not edit.

from collections.abc import Callable, Mapping, Sequence
from threading import Event
from typing import Any, NamedTuple, Unpack, final, overload
from frit._bert import Bert
from frit._gpt2 import Gpt2
from frit._llama import Llama
from frit._types import DTypeLike, DeviceLike, HubOptions, Messages, Path, Scalar
from frit._frit import DType, Device, Tensor, Tokenizer
from frit._frit._nn import KeyValueCache

class Generation(NamedTuple):
    """The new text and tokens of a request, why it ended, and how long it took."""
    text: str
    tokens: list[int]
    prompt_tokens: list[int]
    stop_reason: str
    prefill_seconds: float
    decode_seconds: float
    prefill_tokens_per_s: float
    decode_tokens_per_s: float
    cached_tokens: int

@final
class PromptCache:
    """Keeps a request's work for the next."""
    def __init__(self) -> None: ...
    @property
    def tokens(self) -> list[int]:
        """The tokens whose work it holds."""
    def clear(self) -> None:
        """Forgets its tokens, and frees their memory."""
    def __copy__(self) -> PromptCache: ...

@final
class LanguageModel:
    """A network with its tokenizer."""
    def __init__(
        self,
        network: Llama | Gpt2,
        tokenizer: Tokenizer,
        end_tokens: Sequence[int] = (),
        chat_template: ChatTemplate | None = None,
    ) -> None:
        """Joins a `Llama` or a `Gpt2`, as it is now, to a tokenizer, its end tokens and its chat template."""
    @staticmethod
    def load(
        model: Path,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        **hub_options: Unpack[HubOptions],
    ) -> LanguageModel:
        """Loads a folder or a Hugging Face name. It also takes the options of `frit.hub.download`."""
    @property
    def tokenizer(self) -> Tokenizer:
        """Its tokenizer."""
    @property
    def end_tokens(self) -> list[int]:
        """The tokens that end a text."""
    @property
    def chat_template(self) -> ChatTemplate | None:
        """How it lays out a conversation, or None."""
    @property
    def vocabulary_size(self) -> int:
        """How many logits a position has."""
    @property
    def context_length(self) -> int:
        """The most positions that it takes."""
    @property
    def dtype(self) -> DType:
        """The dtype of its weights."""
    @property
    def device(self) -> Device:
        """Where its weights live."""
    def logits(self, /, tokens: Sequence[int] | Tensor, cache: KeyValueCache | None = None) -> Tensor:
        """The logits at every position of a list of tokens, or of a tensor of [batch, length]."""
    def generate(
        self,
        /,
        prompt: str | Sequence[int],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: Scalar | None = None,
        end_tokens: Sequence[int] | None = None,
        on_token: Callable[[int, str], object] | None = None,
        stop: Event | None = None,
        cache: PromptCache | None = None,
        continues_text: bool = True,
    ) -> Generation:
        """Continues a text or a list of tokens. `on_token(token, text)` streams it; `stop` is a
        threading.Event; `cache` is a PromptCache."""
    def generate_batch(
        self,
        /,
        prompts: Sequence[str | Sequence[int]],
        *,
        max_tokens: int = 64,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: Scalar | None = None,
        end_tokens: Sequence[int] | None = None,
        on_batch_token: Callable[[int, int, str], object] | None = None,
        stop: Event | None = None,
        cache: PromptCache | None = None,
        continues_text: bool = True,
    ) -> list[Generation]:
        """Continues several prompts at once. `on_batch_token(place, token, text)` streams them."""

@final
class ChatTemplate:
    """The Jinja template with which a model lays out a conversation."""
    def __init__(
        self,
        source: str,
        variables: Mapping[str, Any] | None = None,
        tool_use_source: str | None = None,
    ) -> None: ...
    @staticmethod
    def load(model: Path, **hub_options: Unpack[HubOptions]) -> ChatTemplate:
        """A model's template, without its weights. It also takes the options of `frit.hub.download`."""
    @property
    def source(self) -> str:
        """The text of the template."""
    def render(
        self,
        /,
        messages: Messages,
        *,
        add_generation_prompt: bool = False,
        variables: Mapping[str, Any] | None = None,
    ) -> str:
        """The prompt for a list of dicts with a role and a content. The template also sees `variables`."""

@final
class Conversation:
    """The messages that a user and a model have exchanged."""
    def __init__(
        self,
        model: LanguageModel,
        *,
        system: str | None = None,
        variables: Mapping[str, Any] | None = None,
        chat_template: ChatTemplate | None = None,
    ) -> None: ...
    @property
    def messages(self) -> list[dict[str, Any]]:
        """A copy of all that was said. Assign a list to resume a conversation or to shorten one."""
    @messages.setter
    def messages(self, value: Messages) -> None: ...
    def __copy__(self) -> Conversation: ...
    def reply(
        self,
        /,
        text: str,
        *,
        max_tokens: int = 1024,
        temperature: float = 0.0,
        top_k: int = 0,
        top_p: float = 1.0,
        seed: Scalar | None = None,
        end_tokens: Sequence[int] | None = None,
        on_token: Callable[[int, str], object] | None = None,
        stop: Event | None = None,
    ) -> Generation:
        """Adds the user's text and the model's reply to the messages. The options are those of `generate`."""

def _load_gpt2(model: Any, dtype: Any, device: Any, **hub_options: Any) -> Any: ...

def _load_llama(model: Any, dtype: Any, device: Any, **hub_options: Any) -> Any: ...

@final
class ImageProcessor:
    """What turns an image into a network's input."""
    def __init__(
        self,
        *,
        size: Sequence[int] | None = None,
        shortest_edge: int | None = None,
        resample: str = 'bilinear',
        crop_size: Sequence[int] | None = None,
        rescale_factor: float = 0.00392156862745098,
        image_mean: Sequence[float] = (0.0, 0.0, 0.0),
        image_std: Sequence[float] = (1.0, 1.0, 1.0),
    ) -> None: ...
    @staticmethod
    def load(model: Path, **hub_options: Unpack[HubOptions]) -> ImageProcessor:
        """Reads the preprocessor_config.json of a folder or a Hugging Face name."""
    @property
    def size(self) -> tuple[int, int] | None:
        """The height and width to resize to, or None."""
    @property
    def shortest_edge(self) -> int | None:
        """The length to resize the shorter side to, or None."""
    @property
    def resample(self) -> str:
        """The filter for resizing."""
    @property
    def crop_size(self) -> tuple[int, int] | None:
        """The height and width of the middle part to keep, or None."""
    @property
    def rescale_factor(self) -> float:
        """What each pixel is multiplied by."""
    @property
    def image_mean(self) -> tuple[float, float, float]:
        """What is then subtracted from each channel."""
    @property
    def image_std(self) -> tuple[float, float, float]:
        """What each channel is then divided by."""
    def __call__(self, /, image: Tensor) -> Tensor:
        """float32 of [3, height, width] for uint8 of [height, width, 3]."""

class Prediction(NamedTuple):
    """A class of an image, with its probability."""
    label: str
    score: float
    index: int  # type: ignore[assignment]

@final
class ImageClassifier:
    """A network with its preprocessing and its labels."""
    def __init__(
        self,
        network: Callable[[Tensor], Tensor],
        processor: ImageProcessor,
        labels: Sequence[str],
        *,
        multi_label: bool = False,
        device: DeviceLike | None = None,
    ) -> None: ...
    @staticmethod
    def load(
        model: Path,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        **hub_options: Unpack[HubOptions],
    ) -> ImageClassifier:
        """Loads a folder or a Hugging Face name. It also takes the options of `frit.hub.download`."""
    @property
    def processor(self) -> ImageProcessor:
        """What prepares its images."""
    @property
    def labels(self) -> list[str]:
        """The name of each class."""
    @property
    def device(self) -> Device:
        """Where its network runs."""
    def logits(self, /, pixels: Tensor) -> Tensor:
        """The logits of a batch of what `processor` gives."""
    @overload
    def classify(self, /, images: Tensor, top: int = 5) -> list[Prediction]:
        """The likeliest classes of an image, from the likeliest down, or such a list for each of a list."""
    @overload
    def classify(
        self,
        /,
        images: list[Tensor] | tuple[Tensor, ...],
        top: int = 5,
    ) -> list[list[Prediction]]:
        """The likeliest classes of an image, from the likeliest down, or such a list for each of a list."""

def _load_resnet(type: Any, model: Any, dtype: Any, device: Any, **hub_options: Any) -> Any: ...

def _load_vit(type: Any, model: Any, dtype: Any, device: Any, **hub_options: Any) -> Any: ...

def _load_bert(model: Any, dtype: Any, device: Any, **hub_options: Any) -> Any: ...

class SentencePipeline(NamedTuple):
    """What a `SentenceEncoder` does before and after its network."""
    pooling: list[str]
    normalize: bool
    max_length: int | None
    lowercase: bool
    prompt: str

@final
class SentenceEncoder:
    """Turns texts into vectors."""
    def __init__(
        self,
        network: Bert,
        tokenizer: Tokenizer,
        *,
        pooling: str | Sequence[str] = 'mean',
        normalize: bool = False,
        max_length: int | None = None,
        lowercase: bool = False,
        prompt: str = '',
    ) -> None:
        """Joins a Bert to a tokenizer and the fields of a SentencePipeline."""
    @staticmethod
    def load(
        model: Path,
        *,
        dtype: DTypeLike | None = None,
        device: DeviceLike | None = None,
        **hub_options: Unpack[HubOptions],
    ) -> SentenceEncoder:
        """Loads a folder or a Hugging Face name. It also takes the options of `frit.hub.download`."""
    @property
    def network(self) -> Bert:
        """A copy of its Bert."""
    @property
    def tokenizer(self) -> Tokenizer:
        """Its tokenizer."""
    @property
    def pipeline(self) -> SentencePipeline:
        """What it does before and after the network."""
    @property
    def width(self) -> int:
        """How many numbers an embedding has."""
    def tokenize(self, /, text: str) -> list[int]:
        """The tokens of a text that the network sees."""
    def embed(
        self,
        /,
        texts: str | Sequence[str] | Sequence[Sequence[int]],
        *,
        batch_size: int = 32,
    ) -> Tensor:
        """A row for each of a list of texts, or of lists of tokens. One text gives a vector."""
