"""Any other text model runs through transformers. Only this package imports it, and only when it is needed."""
