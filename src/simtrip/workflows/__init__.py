"""The Python API. Each workflow is a short list of steps over the layers below."""
