"""The terms that searches minimise and that results and metrics report. Each formula exists once."""
