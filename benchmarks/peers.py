"""Other libraries' prediction sets from ready-made probabilities. Each calibrates, then predicts."""

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin


class Given(ClassifierMixin, BaseEstimator):
    """A classifier whose input is its output."""

    def fit(self, X, y=None):
        self.classes_, self.n_features_in_ = np.arange(X.shape[1]), X.shape[1]
        return self

    def predict_proba(self, X):
        return X

    def predict(self, X):
        return X.argmax(axis=1)


def mapie_sets(labels, probs, new, alpha, score="hps"):
    from mapie.classification import SplitConformalClassifier

    name = {"hps": "lac"}.get(score, score)
    classifier = SplitConformalClassifier(Given().fit(probs), 1 - alpha, name, prefit=True, random_state=0)
    options = {"include_last_label": "randomized"} if score == "aps" else None
    return classifier.conformalize(probs, labels).predict_set(new, conformity_score_params=options)[1][:, :, 0]


def crepes_sets(labels, probs, new, alpha, score="hps"):
    from crepes import ConformalClassifier
    from crepes.extras import hinge

    classifier = ConformalClassifier().fit(hinge(probs, np.arange(probs.shape[1]), labels))
    return classifier.predict_set(hinge(new), confidence=1 - alpha, smoothing=False)


def torchcp_sets(labels, probs, new, alpha, score="hps"):
    import torch
    from torchcp.classification import predictor
    from torchcp.classification import score as scores

    function = {
        "hps": lambda: scores.LAC("identity"),
        "aps": lambda: scores.APS("identity"),
        "raps": lambda: scores.RAPS("identity", penalty=0.01, kreg=1),
        "saps": lambda: scores.SAPS("identity", weight=0.2),
    }[score]()
    classifier = predictor.SplitPredictor(function)
    classifier.calculate_threshold(torch.from_numpy(probs), torch.from_numpy(labels), alpha)
    return classifier.predict_with_logits(torch.from_numpy(new)).numpy()


SETS = {
    "MAPIE": (mapie_sets, ("hps", "aps", "raps")),
    "crepes": (crepes_sets, ("hps",)),
    "TorchCP": (torchcp_sets, ("hps", "aps", "raps", "saps")),
}
