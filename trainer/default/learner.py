"""What the default recipe meta-learns: how much each kind of evidence counts, and how fast each correction adapts."""

import numpy as np
import torch
from torch import Tensor, nn

from edge.arrays import Array
from edge.model.arrays import ViewArrays
from edge.networks import NETWORKS
from edge.networks.map_head import FIELD_SIZES
from edge.radio_map.arrays import RadioMap
from trainer.default.basis import SHADOWS, SHAPES
from trainer.default.tasks import FULL_SUPPORT, Tasks
from trainer.generator import OffsetGenerator
from trainer.meta import Learner, Task

# Where meta-learning starts, and stays if a site has few points. Rows are the fields of the map head: shares, power,
# its log-variance, doubt. Columns are the constant, the smooth shapes, and the shadows.
_USUAL_WEIGHTS = (0.9, 0.18, 0.4, 0.15, 0.15, 0.4, 0.4, 1.0)
# At 20 MHz the shares show little but the shape of the phone's own pulse.
_USUAL_NARROW_WEIGHTS = (0.9, 0.18, *[0.02] * 5, 1.0)
_USUAL_FIELDS = (
    (0.0, 0.0, 0.0, 0.0, 0.0),
    (0.0, 0.0, -0.7, -0.1, 0.1),
    (0.0, 0.0, 0.5, 0.1, 0.1),
    (-2.0, 0.0, 2.5, 0.5, 0.5),
)
_USUAL_STEPS = ((0.05, 0.3, 0.2), (0.25, 0.3, 0.3), (0.1, 0.3, 0.2), (2.0, 8.0, 2.0))
_LONGEST_STEPS = (1.5, 1.5, 1.5, 20.0)  # beyond these, a few points close together would overshoot
_PRIOR_POINTS = 10.0  # the usual values weigh as much as this many surveyed points
_USUAL_OFFSET = 0.05


class MapLearner(Learner):
    """Everything is shared by the receivers, which leaves some sixty numbers to learn besides the generator."""

    def __init__(
        self, tasks: Tasks, receivers: int, generator: OffsetGenerator | None, inner_steps: int, *, narrow: bool
    ) -> None:
        super().__init__(NETWORKS["map_head"], generator, inner_steps, FULL_SUPPORT)
        self._tasks, self._receivers = tasks, receivers
        self._usual_weights = _USUAL_NARROW_WEIGHTS if narrow else _USUAL_WEIGHTS
        self.weight_shift = nn.Parameter(torch.zeros(len(_USUAL_WEIGHTS)))
        self.field_shift = nn.Parameter(torch.zeros(len(FIELD_SIZES), 2 + SHADOWS))
        self.step_shift = nn.Parameter(torch.zeros(len(FIELD_SIZES), 3))

    def initial(self) -> Tensor:
        # Shapes start at 0, as they mean something else at each receiver. So do the means: the map has fitted them.
        learned = torch.ones_like(self.field_shift)
        learned[:, 1], learned[:2, 0] = 0, 0
        fields = self.field_shift.new_tensor(_USUAL_FIELDS) + learned * self.field_shift
        weights = self.weight_shift.new_tensor(self._usual_weights).log() + self.weight_shift
        return torch.cat([weights, self._for_all(fields, (1, SHAPES, *[1] * SHADOWS))])

    def step_size(self) -> Tensor:
        steps = self.step_shift.new_tensor(_USUAL_STEPS) * self.step_shift.exp()
        steps = torch.minimum(steps, steps.new_tensor(_LONGEST_STEPS)[:, None])
        return torch.cat([torch.zeros_like(self.weight_shift), self._for_all(steps, (1, SHAPES, SHADOWS))])

    @torch.no_grad()
    def view_arrays(self, radio_map: RadioMap[Array]) -> ViewArrays:
        """What was learned, to go with this map."""
        return ViewArrays(self.initial().numpy(), self.step_size().numpy(), radio_map._asdict())

    def sample(self, rng: np.random.Generator) -> Task:
        return self._tasks.sample(rng)

    def query_loss(self, parameters: Tensor, task: Task) -> Tensor:
        """The cross-entropy of each query's own cell, which is the task's n-th, against the rivals, which come last."""
        arrays = task.arrays | self.network.prepare(task.arrays, parameters)
        log_likelihood = self.network.locate(arrays, task.query.features, task.query.heard)[0]
        labelled = len(task.query.xy_m) + len(task.support.xy_m)
        logits = torch.cat([log_likelihood.diagonal()[:, None], log_likelihood[:, labelled:]], dim=1)
        return -logits.log_softmax(dim=1)[:, 0].mean()

    def meta_loss(self, task: Task, noise: torch.Generator) -> Tensor:
        """With priors, which the paper does without. A few rounds are soon learned by heart, most of all by offsets."""
        start = self.start(task, noise)
        strayed = _PRIOR_POINTS * sum((shift**2).sum() for shift in self.parameters(recurse=False))
        strayed += ((start - self.initial()) ** 2).sum() / _USUAL_OFFSET**2
        loss = self.query_loss(self.descend(start, task, self.inner_steps), task)
        return loss + strayed / 2 / self._tasks.size

    def _for_all(self, table: Tensor, columns: tuple[int, ...]) -> Tensor:
        """A table by kind of field and of function, spread out to (receivers, fields, functions), and flat."""
        sizes = [torch.tensor(each, device=table.device) for each in (FIELD_SIZES, columns)]
        return (
            table.repeat_interleave(sizes[0], dim=0)
            .repeat_interleave(sizes[1], dim=1)
            .flatten()
            .repeat(self._receivers)
        )
