"""Which samples each rank draws at each step."""

from collections.abc import Iterator

from lightning.pytorch import Trainer
from torch import distributed
from torch.utils.data import DistributedSampler


class StepSampler(DistributedSampler[tuple[int, range]]):
    """Yields each batch's number and its samples' numbers. No number comes twice, also over epochs and resumes.

    Ranks take consecutive blocks, so two ranks see what one sees with twice the batch. It is a `DistributedSampler`
    so that Lightning does not divide it again.

    Args:
        trainer: The Trainer that is running, whose step decides where an epoch starts; or None.
        batch_size: Samples in a batch.
        epoch_batches: Batches in an epoch. A Trainer with `max_steps` alone gets one epoch of all its steps.
    """

    def __init__(self, trainer: Trainer | None, batch_size: int, epoch_batches: int) -> None:
        self.trainer = trainer
        self.batch_size = batch_size
        self._is_one_epoch = trainer is not None and trainer.max_steps > 0 and trainer.max_epochs in (None, -1)
        self._length = (
            trainer.max_steps * trainer.accumulate_grad_batches if trainer and self._is_one_epoch else epoch_batches
        )
        self._next = 0

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[tuple[int, range]]:
        several = distributed.is_available() and distributed.is_initialized()
        ranks, rank = (distributed.get_world_size(), distributed.get_rank()) if several else (1, 0)
        first = self.trainer.global_step * self.trainer.accumulate_grad_batches if self.trainer else self._next
        for batch in range(first, self._length if self._is_one_epoch else first + self._length):
            self._next = batch + 1
            start = (batch * ranks + rank) * self.batch_size
            yield batch, range(start, start + self.batch_size)
