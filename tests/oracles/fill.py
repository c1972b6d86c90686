"""A normal distribution with blanks, a row at a time, from its covariance and not its precision."""

import numpy as np


def conditioned(row, mean, covariance):
    """The row with its NaNs at their conditional mean, and their covariance in a full matrix."""
    blank = np.isnan(row)
    cross = covariance[blank][:, ~blank]
    gain = cross @ np.linalg.inv(covariance[~blank][:, ~blank])
    completed = row.copy()
    completed[blank] = mean[blank] + gain @ (row[~blank] - mean[~blank])
    uncertainty = np.zeros_like(covariance)
    uncertainty[np.ix_(blank, blank)] = covariance[blank][:, blank] - gain @ cross.T
    return completed, uncertainty


def expectation_maximisation(rows, n_rounds, ridge):
    """The mean and the covariance. Every diagonal entry gets the ridge exactly once."""
    blank = np.isnan(rows)
    completed = np.nan_to_num(rows)
    uncertainty = np.diag(np.nanmean(rows**2, axis=0) * blank.mean(axis=0))
    for _ in range(n_rounds + 1):
        mean = completed.mean(axis=0)
        covariance = np.cov(completed.T, bias=True) + uncertainty + ridge * np.eye(rows.shape[1])
        results = [conditioned(row, mean, covariance) for row in rows]
        completed = np.array([row for row, _ in results])
        uncertainty = np.mean([matrix for _, matrix in results], axis=0)
        uncertainty -= ridge * np.diag(blank.mean(axis=0))
    return mean, covariance
