"""Fitting a form that the user gives, with no starting values."""

from bpnumba.guided_regression.given.fit import clearly_better, fit_form
from bpnumba.guided_regression.given.form import Form

__all__ = ["Form", "clearly_better", "fit_form"]
