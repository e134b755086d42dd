from .comparison.api import compare as compare
from .comparison.figure import figure as figure
from .contracts import BracketSample as BracketSample
from .contracts import Estimate as Estimate
from .contracts import ModuloSample as ModuloSample
from .contracts import PhotoSample as PhotoSample
from .errors import InputError as InputError
from .inference.api import expand as expand
from .inference.api import merge as merge
from .inference.api import unwrap as unwrap
from .inference.methods import load_method as load_method
from .sweeps.api import sweep as sweep
from .training.api import fit as fit

__version__: str
