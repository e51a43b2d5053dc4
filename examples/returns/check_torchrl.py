"""Verify TorchRL's return functions, as they stand: pip install torchrl"""

from torchrl.objectives.value import functional

import checks

FUNCTIONS = [
    (functional.generalized_advantage_estimate, "gae"),
    (functional.vec_generalized_advantage_estimate, "gae"),
    (functional.td_lambda_return_estimate, "lambda-return"),
    (functional.vec_td_lambda_return_estimate, "lambda-return"),
    (functional.td1_return_estimate, "n-step-return"),
    (functional.vec_td1_return_estimate, "n-step-return"),
    (functional.vtrace_advantage_estimate, "v-trace"),
]

if __name__ == "__main__":
    for function, kind in FUNCTIONS:
        print(checks.verify(function, kind), end="\n\n")
