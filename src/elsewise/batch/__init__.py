"""Resumable jobs that explain more rows than fit in memory, on one machine or on a Dask cluster."""

from elsewise.batch.driver import explain
from elsewise.batch.job import Job, load

__all__ = ["Job", "explain", "load"]
