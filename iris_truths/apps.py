from django.apps import AppConfig


class IrisTruthsConfig(AppConfig):
    name = "iris_truths"
    verbose_name = "Iris Truths"

    def ready(self) -> None:
        import iris_truths.celery  # noqa: F401 (the apps send tasks through the default Celery app)
