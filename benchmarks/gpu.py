"""All that needs a GPU: `python -m benchmarks.gpu`, from the checkout. Needs the `test` extra.

The tests cover both mixed precisions, compile, and agreement with the CPU. Then our two models are timed
beside UnModNet and SAFNet-S. Options go to the benchmark.
"""

import subprocess
import sys

import torch

if __name__ == "__main__":
    if not torch.cuda.is_available():
        raise SystemExit("error: no GPU is visible")
    steps = [["pytest", "tests/test_gpu.py"], ["benchmarks", "peers", "paper_width", "agreement", *sys.argv[1:]]]
    raise SystemExit(max(abs(subprocess.call([sys.executable, "-m", *step])) for step in steps))
