"""Pretrained sentence encoders, through sentence-transformers, which is imported only to use one.

Only a name that the user gives may start a download. The name in a model file is looked for on
this computer alone, and no code that comes with an encoder is ever run.
"""

import json
import sys
from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from threading import RLock
from typing import Annotated, Any

import numpy as np

from nearbayes.core import progress
from nearbayes.core.errors import InputError
from nearbayes.core.fields import Between, Length
from nearbayes.core.messages import say
from nearbayes.core.threads import raise_if_cancelled

# Model files depend on these two. Unlike a hash of the encoder's files, what it makes of a text
# stays the same when the encoder is saved again, by any version of the library.
_PROBE = "The Parcel came 3 days late, but I like it! 包裹晚到了三天。 Où est ma facture?"
_FINGERPRINT_SIZE = 16
_FINGERPRINT_TOLERANCE = 1e-3  # relative; rounding makes a difference of about 1e-6

_BATCH_TEXTS = 32
_MAX_CACHED_BYTES = 1 << 29  # for each encoder
_BYTES_PER_ENTRY = 300  # besides its text and its numbers
_MODULE_PREFIX = "sentence_transformers."
_MODULES = ("Transformer", "Pooling", "Normalize", "Dense", "StaticEmbedding")

_lock = RLock()  # Folds that run side by side take turns, so no text is encoded twice.
_loaded: dict[str, "_LoadedEncoder"] = {}  # by name


@dataclass(frozen=True)
class SentenceEncoder:
    """Which encoder a model needs."""

    name: str  # on the Hugging Face hub, or the absolute path of a folder
    width: Annotated[int, Between(1, 2**31 - 1)]
    fingerprint: Annotated[tuple[float, ...], Length(_FINGERPRINT_SIZE)]  # of the probe's vector

    @classmethod
    def named(cls, given: object) -> "SentenceEncoder":
        """The one that the user asked for. It is downloaded if this computer lacks it."""
        if not isinstance(given, str | Path) or not str(given).strip():
            raise InputError(
                say("The encoder must be a name or a folder, not {given!r}.", given=given)
            )
        folder = Path(given).expanduser()
        name = str(folder.resolve() if folder.is_dir() else given)
        probe = _load(name, may_download=True).probe
        return cls(name, len(probe), _fingerprint(probe))

    def found_at(self, given: object) -> "SentenceEncoder":
        """The same encoder, under the name or in the folder that the user gave."""
        encoder = replace(self, name=SentenceEncoder.named(given).name)
        encoder._checked(expected=self.name)
        return encoder

    def encode(self, texts: Sequence[str], threads: int) -> np.ndarray:
        """(texts, width) of float32. A text that was encoded before is looked up."""
        if not texts:
            return np.empty((0, self.width), np.float32)
        with _lock:
            return self._checked(expected=self.name).encode(texts, threads)

    def _checked(self, expected: str) -> "_LoadedEncoder":
        loaded = _load(self.name, may_download=False)
        difference = np.linalg.norm(np.subtract(_fingerprint(loaded.probe), self.fingerprint))
        is_close = difference <= _FINGERPRINT_TOLERANCE * np.linalg.norm(self.fingerprint)
        if len(loaded.probe) != self.width or not is_close:
            raise InputError(
                say(
                    "The encoder {name!r} gives other vectors than {expected!r} gave when this "
                    "model was fitted. Give that encoder's folder to --encoder (encoder= of "
                    "`load` in Python), or fit the model again.",
                    name=self.name,
                    expected=expected,
                )
            )
        return loaded


class _LoadedEncoder:
    """The network, and the vectors of the texts that it was given last."""

    def __init__(self, network: Any) -> None:
        self._network = network
        self._cache: OrderedDict[str, np.ndarray] = OrderedDict()
        self._cached_bytes = 0
        with _torch_threads(1):
            (self.probe,) = self._run([_PROBE])

    def encode(self, texts: Sequence[str], threads: int) -> np.ndarray:
        # Texts of like length need little padding, and sorting makes the batches ignore row order.
        new_texts = sorted(set(texts) - self._cache.keys(), key=lambda text: (-len(text), text))
        if new_texts:
            self._add_to_cache(new_texts, threads)
        vectors = np.array([self._cache[text] for text in texts])
        while self._cached_bytes > _MAX_CACHED_BYTES:
            self._cached_bytes -= _entry_bytes(*self._cache.popitem(last=False))
        return vectors

    def _add_to_cache(self, texts: list[str], threads: int) -> None:
        with _torch_threads(threads), progress.task(say("Encoding texts"), len(texts)) as advance:
            for start in range(0, len(texts), _BATCH_TEXTS):
                raise_if_cancelled()
                batch = texts[start : start + _BATCH_TEXTS]
                for text, vector in zip(batch, self._run(batch), strict=True):
                    self._cache[text] = vector
                    self._cached_bytes += _entry_bytes(text, vector)
                advance(len(batch))

    def _run(self, texts: list[str]) -> np.ndarray:
        # The tokenizer refuses a lone surrogate, which a Python string may hold.
        texts = [text.encode(errors="replace").decode() for text in texts]
        vectors = self._network.encode(texts, batch_size=len(texts), show_progress_bar=False)
        if not np.isfinite(vectors).all():
            raise InputError(say("The encoder gave a number that is not finite. Choose another."))
        return np.asarray(vectors, np.float32)


def _entry_bytes(text: str, vector: np.ndarray) -> int:
    return sys.getsizeof(text) + vector.nbytes + _BYTES_PER_ENTRY


def _fingerprint(probe: np.ndarray) -> tuple[float, ...]:
    return tuple(np.resize(probe, _FINGERPRINT_SIZE).tolist())


@contextmanager
def _torch_threads(threads: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def _load(name: str, may_download: bool) -> _LoadedEncoder:
    with _lock:
        if name not in _loaded:
            with progress.task(say("Loading the encoder")):
                _loaded[name] = _read(name, may_download)
        return _loaded[name]


def _read(name: str, may_download: bool) -> _LoadedEncoder:
    try:
        folder = _local_folder(name)
        if folder is None and not may_download:
            raise InputError(
                say(
                    "This model needs the encoder {name!r}, which is not on this computer. Give "
                    "its folder to --encoder (encoder= of `load` in Python), or give its name "
                    "there to download it.",
                    name=name,
                )
            )
        if folder is None:
            return _download(name)
        _require_standard_modules(folder)
        try:
            return _LoadedEncoder(_network(str(folder), download=False))
        except OSError:
            if not may_download or folder == Path(name):
                raise
        return _download(name)  # An earlier download was cut short.
    except InputError:
        raise
    except ModuleNotFoundError as error:
        raise InputError(
            say(
                'An encoder needs the package {package}. Run: pip install "nearbayes[encoder]"',
                package=error.name,
            )
        ) from error
    except Exception as error:  # The libraries raise many types, for the network and for files.
        raise InputError(
            say(
                "Cannot load the encoder {name!r}. Give the name of a sentence-transformers model, "
                "or a folder that holds one. ({why})",
                name=name,
                why=str(error).strip().partition("\n")[0],
            )
        ) from error


def _download(name: str) -> _LoadedEncoder:
    if Path(name).is_absolute() or name.startswith((".", "~")):
        raise InputError(say("There is no folder {path}.", path=name))
    progress.remark(say("Downloading the encoder {name}.", name=name))
    network = _network(name, download=True)
    if folder := _local_folder(name):
        _require_standard_modules(folder)  # Otherwise the model could be fitted, but never used.
    return _LoadedEncoder(network)


def _local_folder(name: str) -> Path | None:
    """The folder of that path, or the one that an earlier download left."""
    if Path(name).is_absolute():
        return Path(name) if Path(name).is_dir() else None
    from huggingface_hub import try_to_load_from_cache

    # The library takes a name with no owner for one of its own.
    for repository in (name, f"sentence-transformers/{name}"):
        for file in ("modules.json", "config.json"):
            with suppress(ValueError):  # It is not a valid name.
                path = try_to_load_from_cache(repository, file)
                if isinstance(path, str):
                    return Path(path).parent
    return None


def _require_standard_modules(folder: Path) -> None:
    """The library imports the classes that a folder names, and may trust it for being local."""
    listing = folder / "modules.json"
    if not listing.exists():
        return
    for module in json.loads(listing.read_bytes()):
        class_path = module["type"]
        class_name = class_path.rpartition(".")[2]
        is_standard = class_path.startswith(_MODULE_PREFIX) and class_name in _MODULES
        if is_standard and class_name == "Dense":
            settings = json.loads((folder / module["path"] / "config.json").read_bytes())
            class_path = settings.get("activation_function", "torch.nn.Tanh")
            is_standard = class_path.startswith("torch.nn.")
        if not is_standard:
            raise InputError(
                say(
                    "The encoder in {folder} needs the code {code}, which nearbayes does not run. "
                    "Choose another encoder, or make the vectors yourself and give them as a "
                    "column.",
                    folder=folder,
                    code=class_path,
                )
            )


def _network(source: str, download: bool) -> Any:
    from sentence_transformers import SentenceTransformer
    from transformers.utils import logging

    shows_bars = logging.is_progress_bar_enabled()
    if shows_bars and not download:
        logging.disable_progress_bar()
    try:
        network = SentenceTransformer(
            source,
            device="cpu",
            local_files_only=not download,
            trust_remote_code=False,
            # An encoder's own settings could name an implementation to fetch from the hub.
            model_kwargs={"attn_implementation": "eager"},
        )
    finally:
        if shows_bars:
            logging.enable_progress_bar()
    return network.float()  # In half precision, a vector would depend on its batch.
