"""Unfold's settings. This is read while Django's settings load, so it imports no model."""

SHADES = (50, 100, 200, 300, 400, 500, 600, 700, 800, 900, 950)
PRIMARY_COLORS = "#f4f3ff #ebe9fe #d9d6fe #bdb4fe #9b8afb #8b74f9 #6938ef #5925dc #4a1fb8 #3e1c96 #27115f"

UNFOLD = {
    "SITE_TITLE": "Iris Truths",
    "SITE_HEADER": "Iris Truths",
    "SITE_SUBHEADER": "A memory you can check",
    "SITE_URL": None,
    "SITE_ICON": "/static/iris/icon.svg",
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": "/static/iris/icon.svg"}],
    "SHOW_VIEW_ON_SITE": False,
    "BORDER_RADIUS": "8px",
    "COLORS": {"primary": dict(zip(map(str, SHADES), PRIMARY_COLORS.split(), strict=True))},
}
