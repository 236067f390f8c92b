"""Label correction for any module: soft targets from the meta rows' mistakes and each row's running predictions."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from surelabel.core.arrays import to_numpy_or_pandas
from surelabel.core.errors import InputError, check_count
from surelabel.core.noise import symmetric
from surelabel.training import processes
from surelabel.training.batches import IGNORED, check_labels

MEMORY = 0.5  # the share of a row's running predictions that each visit keeps
PRIOR_ROWS = 2.0 ** np.arange(1, 13)  # the strengths of the transition's prior that are tried


def estimate_transition(true: np.ndarray, given: np.ndarray, n_classes: int) -> np.ndarray:
    """T[i, j] = P(given = j | true = i): each class's counts, shrunk towards symmetric noise at the overall rate.

    The prior's strength is the one that best predicts each row from the others, so random mistakes give a nearly
    symmetric matrix, and systematic ones their own counts.
    """
    counts = np.zeros((n_classes, n_classes))
    np.add.at(counts, (true, given), 1)
    totals = counts.sum(axis=1, keepdims=True)
    noise_rate = (np.sum(true != given) + 0.5) / (len(true) + 1)
    prior = symmetric(n_classes, noise_rate)

    def shrunk(strength: float, left_out: int) -> np.ndarray:
        return (counts - left_out + strength * prior) / (totals - left_out + strength)

    def leave_one_out_likelihood(strength: float) -> float:
        return np.log(shrunk(strength, left_out=1)[true, given]).sum()

    best_strength = max(PRIOR_ROWS, key=leave_one_out_likelihood)
    return shrunk(best_strength, left_out=0)


class LabelCorrector:
    """Turns given labels into soft targets, inside your own training loop::

        corrector = LabelCorrector(len(noisy_data), n_classes, meta_true=true, meta_given=given)
        for rows, inputs, labels in loader:  # rows: the batch's positions in the data set
            logits = module(inputs)
            loss = functional.cross_entropy(logits, corrector.targets(rows, labels))
            corrector.observe(rows, logits)

    A row's target is P(true = k | row, given label) ∝ p_k · T[k, given label], where p is a running mean of the
    module's predictions for the row, and T the meta rows' transition matrix. Under torch.distributed, every process
    keeps every row's predictions, so give them batches of one size.

    Args:
        meta_true, meta_given: the meta rows' true labels, and the labels that they had before they were checked.
        device, dtype: of the running predictions, which are ``n_rows`` × ``n_classes`` floats. Use the module's device.

    Attributes:
        probs: the running predictions.
        transition: T.
        checks_on_device: also refuse labels without a class on an accelerator, where each step then waits for it.
    """

    def __init__(
        self,
        n_rows: int,
        n_classes: int,
        *,
        meta_true: Any,
        meta_given: Any,
        device: Any = "cpu",
        dtype: torch.dtype = torch.float32,
    ) -> None:
        check_count("n_rows", n_rows)
        check_count("n_classes", n_classes, least=2)
        true = _checked_codes("The meta rows' true labels", meta_true, n_classes)
        given = _checked_codes("meta_given", meta_given, n_classes)
        if len(true) != len(given):
            raise InputError(f"meta_given has {len(given):,} labels for {len(true):,} meta rows. Give one for each.")
        self.transition = torch.tensor(estimate_transition(true, given, n_classes), dtype=dtype, device=device)
        self.probs = torch.full((n_rows, n_classes), 1 / n_classes, dtype=dtype, device=device)
        self.checks_on_device = False

    def targets(self, rows: Any, labels: Tensor) -> Tensor:
        """The rows' soft targets, of shape (n, K), on the labels' device."""
        probs = self.probs[self._placed(rows)]
        if labels.is_floating_point():
            raise InputError("Label correction takes each row's given label as an integer.")
        check_labels(probs, labels, on_device=self.checks_on_device)
        given = labels.to(probs.device, torch.long)
        joint = probs * self.transition.T[given.clamp(min=0)]
        posterior = joint / joint.sum(dim=1, keepdim=True)
        has_label = (given != IGNORED)[:, None]
        return (posterior * has_label).to(labels.device)

    def observe(self, rows: Any, logits: Tensor) -> None:
        """Take the module's latest logits for these rows into their running predictions."""
        own_rows = self._placed(rows).to(logits.device)
        all_rows = self._placed(processes.gather(own_rows))
        latest = processes.gather(logits.detach()).to(self.probs).softmax(dim=1)
        self.probs[all_rows] = latest.lerp(self.probs[all_rows], MEMORY)

    def p_wrong(self, rows: Any, labels: Tensor) -> Tensor:
        """The chance that each of these rows' given labels is wrong."""
        targets = self.targets(rows, labels)
        given = labels.long().clamp(min=0)[:, None]
        other_classes = targets.scatter(1, given, 0)
        return other_classes.sum(dim=1)

    def _placed(self, rows: Any) -> Tensor:
        return torch.as_tensor(rows).to(self.probs.device, non_blocking=self.probs.is_cuda)

    def state_dict(self) -> dict[str, Any]:
        return {"probs": self.probs, "transition": self.transition}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.probs.copy_(state["probs"])
        self.transition.copy_(state["transition"])


def _checked_codes(name: str, labels: Any, n_classes: int) -> np.ndarray:
    codes = np.asarray(to_numpy_or_pandas(labels))
    is_column_of_numbers = codes.ndim == 1 and len(codes) > 0 and codes.dtype.kind in "iuf"
    if not (is_column_of_numbers and np.isin(codes, range(n_classes)).all()):
        raise InputError(f"{name} must be an integer from 0 to {n_classes - 1} for each meta row, with no gaps.")
    return codes.astype(np.intp)
