"""Reading rows and writing results. Nothing here knows a model."""
