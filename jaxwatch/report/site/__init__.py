"""The site: static pages that show the timelines in the browser, and need no network."""
