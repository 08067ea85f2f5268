"""`python -m tfp_training`, which is also what torchrun starts."""

import sys

from tfp_training.cli import main

sys.exit(main())
