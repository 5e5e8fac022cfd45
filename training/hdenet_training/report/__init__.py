"""The HTML report: `page` runs the `analysis`, draws the `figures` and fills the template."""
