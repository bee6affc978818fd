"""The report: what it says, how it is drawn, and the templates that lay it out."""
