"""The Django project: settings, URLs, WSGI, Celery, the embedded database, serve, backup and demo."""
