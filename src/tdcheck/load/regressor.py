"""scikit-learn's online regressor, as plain gradient steps.

This file is loaded as if it were the program's own, so that its arithmetic can be followed.
"""

from typing import Any, Self

import numpy as np


class SGDRegressor:
    def __init__(self, *unused: object, eta0: float = 0.01, **options: object) -> None:
        self.step_size = eta0
        self.coef_: Any = None

    def partial_fit(self, rows: Any, targets: Any) -> Self:
        for row in range(len(rows)):
            features = np.asarray(rows[row], float)
            if self.coef_ is None:
                self.coef_ = np.zeros(len(features))
            if error := targets[row] - np.dot(features, self.coef_):
                self.coef_ += self.step_size * error * features
        return self

    def predict(self, rows: Any) -> Any:
        return np.dot(np.asarray(rows, float), self.coef_)
