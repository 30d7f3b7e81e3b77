"""The overview: static pages that draw the timelines in the browser, and need no network."""
