"""Verify RLax's return functions, as they stand: pip install rlax"""

import rlax

import checks

FUNCTIONS = [
    (rlax.truncated_generalized_advantage_estimation, "gae"),
    (rlax.lambda_returns, "lambda-return"),
    (rlax.n_step_bootstrapped_returns, "n-step-return"),
    (rlax.discounted_returns, "n-step-return"),
    (rlax.vtrace, "v-trace"),
    (rlax.vtrace_td_error_and_advantage, "v-trace"),
]

if __name__ == "__main__":
    for function, kind in FUNCTIONS:
        print(checks.verify(function, kind), end="\n\n")
