from .check import assert_no_slower as assert_no_slower
from .check import check_baseline as check_baseline
from .check import save_baseline as save_baseline
from .results import Baseline as Baseline
from .results import Regression as Regression
