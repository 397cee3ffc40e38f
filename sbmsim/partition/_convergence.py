import warnings


class ConvergenceWarning(UserWarning):
    """An iteration stopped at its limit, so its answer may be poor."""


def report(converged: bool, what: str) -> None:
    """Warn the caller of a public function if its iteration did not converge."""
    if not converged:
        message = f"{what} did not converge, so the labels may be poor"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
