"""What fixed-weight models see of features whose law is unknown: their place among the classes' means."""

from typing import Any

import numpy as np

from gatcore.arrays import Floats, Integers, Mask
from gatcore.sources.sample import Projection

MOST_CLASSES = 1000


def centres_of(labels: Integers, classes: int) -> Floats:
    """Each node's mean of z where ‖μ‖ is 1: ±1 for two classes, and else its cosine with each class's mean.

    An unlabelled node gets 0.
    """
    if classes == 2:
        return np.array([-1.0, 1.0, 0.0])[labels]
    centres: Floats = np.vstack([(classes * np.eye(classes) - 1) / (classes - 1), np.zeros(classes)])[labels]
    return centres


def project_on_means(features: Any, labels: Integers, known: Mask, classes: int) -> Projection | None:
    """The largest z_ic is that of the nearest mean over the `known` nodes. A class without one gets z = 0."""
    if classes == 2:
        return project_between_means(features, labels, known)
    members = labels[known, None] == np.arange(classes)
    sizes = members.sum(axis=0)
    if not features.shape[1] or np.count_nonzero(sizes) < 2:
        return None
    means = features[known].T @ (members / np.maximum(sizes, 1))
    centre = means[:, sizes > 0].mean(axis=1)
    directions = (means - centre[:, None]) * (sizes > 0)
    squares = np.square(directions).sum(axis=0)
    radius = float(np.sqrt(squares[sizes > 0].mean()))
    z = features @ directions - centre @ directions - (squares - radius**2) * (sizes > 0) / 2
    return Projection(z / (radius or 1.0) - radius * centres_of(labels, classes), radius)


def project_between_means(
    features: Any, labels: Integers, known: Mask, direction: Floats | None = None
) -> Projection | None:
    """Along the line between the two classes' means over the `known` nodes, or along a given direction."""
    groups = [known & (labels == group) for group in (0, 1)]
    if not features.shape[1] or not all(members.any() for members in groups):
        return None
    means = [features.T @ members.astype(np.float64) / members.sum() for members in groups]
    distance = float(np.linalg.norm(means[1] - means[0]))
    line = (means[1] - means[0]) / (distance or 1.0) if direction is None else direction
    centres = [mean @ line for mean in means]
    # An unlabelled node has no class to be centred on, so a given direction leaves it where it is.
    unlabelled_centre = sum(centres) / 2 if direction is None else 0.0
    return Projection(features @ line - np.array([*centres, unlabelled_centre])[labels], distance / 2)
