"""The scores that go into the log with each checkpoint."""

from typing import Any

from madgan_jax.errors import MadganError
from madgan_jax.metrics import images, reference
from madgan_jax.metrics.extractors import load_extractor
from madgan_jax.runs.run import Run
from madgan_jax.runs.setup import Setup


class Judge:
    """The kind's own cheap scores; with an `extractor`, its FID is the "score" in their place."""

    def __init__(self, setup: Setup) -> None:
        training, self._dataset = setup.config.training, setup.dataset
        self._extractor, self._count = None, training.extractor_samples
        if training.extractor_weights and not training.extractor:
            raise MadganError("extractor_weights belong to an extractor; name it too")
        if training.extractor:
            reference.check_images(self._dataset)
            if self._dataset.inputs:
                raise MadganError("pairs are scored by an extractor only in evaluate")
            self._extractor = load_extractor(training.extractor, training.extractor_weights)
            count = min(self._count, len(self._dataset))
            self._real = reference.real_summary(self._dataset, self._extractor, 0, count)

    def __call__(self, run: Run) -> tuple[dict[str, Any], dict[str, float]]:
        """What `Kind.monitor` gives, and the entries for the log."""
        watched = run.config.data.monitor(run, self._dataset)
        if self._extractor is None:
            return watched, {"score": watched["score"]}
        blocks = (block.samples for block in run.stream(self._count))
        generated = images.summarize(blocks, self._extractor, self._count)
        scores = images.compare(generated, self._real, self._extractor.name)
        (fid,) = (value for name, value in scores.items() if name.startswith("fid_"))
        return watched, scores | {"score": fid}
