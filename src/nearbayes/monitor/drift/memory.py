"""The old face of `Monitor`, until the pipeline has moved to it."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from nearbayes.monitor.drift.sample import SampledStream as SampledStream
from nearbayes.monitor.monitor import Monitor, _training_predictions, _TrainingPredictions


@dataclass(frozen=True, eq=False)
class Memory:
    saved: Any = None
    sample: Any = None
    early: Any = _TrainingPredictions()  # noqa: RUF009

    @classmethod
    def of(cls, *arguments: Any) -> "Memory":
        return cls._of(Monitor.of(*arguments))

    @classmethod
    def _of(cls, monitor: Monitor) -> "Memory":
        return cls(monitor.known_reference, monitor.sample, monitor.early)

    def rehearsed(self, model: Any, threads: int) -> "Memory":
        return Memory(None, self.sample, _training_predictions(model, self.sample, None, threads))

    def extended(self, *arguments: Any) -> "Memory":
        return self._of(Monitor(None, self.saved, self.sample).extended(*arguments))

    def profile(self, model: Any, schema: Any, decide: Any, threads: int) -> Any:
        fitted = SimpleNamespace(model=model, schema=schema, rule=decide.__self__.rule)
        return Monitor(None, self.saved, self.sample, self.early).reference(fitted, threads)
