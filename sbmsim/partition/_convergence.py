import warnings


class ConvergenceWarning(UserWarning):
    """An iteration stopped at its limit, and its last state was used."""


def report(converged: bool, what: str) -> None:
    """Warn the caller of a public function if its iteration did not converge."""
    if not converged:
        message = f"{what} did not converge; the labels come from its last iteration"
        warnings.warn(message, ConvergenceWarning, stacklevel=3)
