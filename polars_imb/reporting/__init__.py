"""Charts, and the report as one HTML file."""
