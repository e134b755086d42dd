from .checkpoints import Checkpoints as Checkpoints
from .pictures import Pictures as Pictures
from .progress import StepProgress as StepProgress
from .progress import Throughput as Throughput
