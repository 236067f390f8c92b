"""The model that ranks a stored job's rows. Most runs need no refit, so it is built only when one does."""

import base64
from functools import cached_property
from typing import Any

import numpy as np

from surelabel.checks.answers import CodedAnswers
from surelabel.cleaning.risk import Opinion, Ranker
from surelabel.cleaning.setting_up import risk_model, verdict_codes
from surelabel.cleaning.sharing import Sharing
from surelabel.core.errors import InputError
from surelabel.jobs.inputs import Inputs
from surelabel.jobs.settings import Settings
from surelabel.kinds.labels import Labels
from surelabel.model.arguments import coded_labels

STALE_AFTER = 1.25  # times the answers that a kept opinion learned from
ARRAYS = {"proposals": "<i4", "risks": "<f4", "others": "<i4", "p_others": "<f4"}  # of an opinion, as they are kept


class JobModel:
    """A ``Ranker`` whose latest opinion can be kept between runs.

    Attributes:
        earlier: the stored job's labels, if they aren't classes. Its answers may have tags that the table has lost.
    """

    def __init__(self, inputs: Inputs, settings: Settings) -> None:
        self._inputs = inputs
        self._settings = settings
        self.seed = settings.seed
        self.earlier: Labels | None = None
        self._latest: tuple[Opinion, int] | None = None

    @cached_property
    def _probs(self) -> dict[str, Any]:
        source = self._inputs.source
        if source.probs and source.embeddings:
            raise InputError("With --probs no model is trained, so there is no use for --embeddings.")
        if source.probs is None:
            return {"probs": None, "classes": self._inputs.named_classes}
        probs, classes = self._inputs.probs()
        return {"probs": probs, "classes": classes}

    @property
    def written(self) -> Labels | None:
        """The table's labels, if they aren't classes."""
        data = self._inputs.data
        if data.has_classes:
            return None
        return data.given if self.earlier is None else data.given.after(self.earlier)

    @cached_property
    def coded(self) -> tuple[np.ndarray, np.ndarray]:
        """The classes, and each row's label as a code."""
        if self.written is not None:
            return verdict_codes(self.written)
        if self._probs["classes"] is None:
            self._inputs.check_classes()
        return coded_labels(self._inputs.data.given, **self._probs)

    @cached_property
    def features(self) -> Any:
        features = self._inputs.data.features(self._inputs.source.embeddings, needed=False)[0]
        return None if features.empty else features

    @cached_property
    def sharing(self) -> Sharing:
        return Sharing.of(self.features, self.written)

    @cached_property
    def risk_model(self) -> Ranker:
        data = self._inputs.data
        return risk_model(
            *self.coded,
            self.seed,
            labels=data.given if self.written is None else self.written,
            X=self.features if self._probs["probs"] is None else None,
            probs=self._probs["probs"],
            evidence=data.evidence(),
            groups=data.groups,
            encoder=self._settings.encoder,
            learner=self._settings.learner,
        )

    def opinion(self, taught: CodedAnswers, stage: int) -> Opinion:
        opinion = self.risk_model.opinion(taught, stage)
        self._latest = (opinion, len(taught))
        return opinion

    def basis(self, table_digest: str | None, version: int) -> list[Any]:
        """All that an opinion depends on, besides the answers."""
        source = self._inputs.source
        stats = [path.stat() for path in (source.probs, source.embeddings) if path and path.exists()]
        options = [source.classes, self._settings.encoder, self._settings.learner, self._inputs.data.reserved]
        return [table_digest, version, [[stat.st_size, stat.st_mtime_ns] for stat in stats], *options]

    def to_keep(self, basis: list[Any]) -> dict[str, Any] | None:
        """The opinion that it has formed since it was last asked, if any."""
        if self._latest is None:
            return None
        opinion, n_taught = self._latest
        self._latest = None
        arrays = {name: getattr(opinion, name).astype(kind).tobytes() for name, kind in ARRAYS.items()}
        texts = {name: base64.b64encode(array).decode() for name, array in arrays.items()}
        return {"basis": basis, "taught": n_taught, "stage": opinion.stage, **texts}


def kept_opinion(kept: dict[str, Any], n_taught: int) -> Opinion:
    """If there are many more answers by now than it learned from, it is of no stage, so that a refit follows."""
    proposals, risks, others, p_others = (
        np.frombuffer(base64.b64decode(kept[name]), kind) for name, kind in ARRAYS.items()
    )
    stage = -1 if n_taught > STALE_AFTER * kept["taught"] else kept["stage"]
    return Opinion(proposals.reshape(2, -1), risks.reshape(2, -1), stage, others, p_others)
