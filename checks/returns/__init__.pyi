from .reference import gae as gae
from .reference import lambda_return as lambda_return
from .reference import n_step_return as n_step_return
from .reference import td_errors as td_errors
from .reference import v_trace as v_trace
