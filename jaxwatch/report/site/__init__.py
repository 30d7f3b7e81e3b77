"""The overview: static pages that draw the timelines in the browser, and need no network."""

from jaxwatch.report.site.overview import write_overview

__all__ = ["write_overview"]
