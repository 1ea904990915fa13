"""The admin site. `urls` lists every page."""
