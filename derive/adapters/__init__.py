"""Files, frames, Dask and plots, each loaded on demand."""
