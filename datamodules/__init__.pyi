from .base import SceneDataModule as SceneDataModule
from .brackets import BracketSynthesis as BracketSynthesis
from .kalantari import Kalantari as Kalantari
from .modulo import ModuloSynthesis as ModuloSynthesis
from .modulo_pairs import ModuloPairs as ModuloPairs
from .photographs import PhotoSynthesis as PhotoSynthesis
from .splits import Splits as Splits
from .stacks import Stacks as Stacks
