"""Table 2: outlier detection without labels, by AUC.

Give it ADBench's `.npz` files, each with `X` and `y`. With none, it hides a few rows of one class among the others in
two sets that come with scikit-learn.
"""

import sys
from pathlib import Path

import drawing
import numpy as np
from sklearn import datasets
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from epigrad_ros import OutlierDetector


def with_one_class_rare(load):
    rows, classes = load(return_X_y=True)
    chosen = (classes != 0) | (np.cumsum(classes == 0) <= 10)
    return {"X": rows[chosen], "y": classes[chosen] == 0}


sets = {Path(name).stem.split("_")[-1]: np.load(name) for name in sys.argv[1:]} or {
    "wine": with_one_class_rare(datasets.load_wine),
    "breast cancer": with_one_class_rare(datasets.load_breast_cancer),
}
figure, axes = drawing.panels(1, 1, size=(9, 3.2))
for offset, kind in ((-0.2, OutlierDetector), (0.2, IsolationForest)):
    areas = [roc_auc_score(s["y"], -kind(random_state=0).fit(s["X"]).score_samples(s["X"])) for s in sets.values()]
    axes.bar(np.arange(len(sets)) + offset, areas, 0.4, label=f"{kind.__name__}, mean {np.mean(areas):.3f}")
axes.set_xticks(range(len(sets)), list(sets), rotation=45, ha="right")
axes.set(ylabel="AUC")
figure.legend(loc="outside upper center", ncols=2)
drawing.save(figure, "outliers.png")
