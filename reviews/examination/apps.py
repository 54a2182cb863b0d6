from importlib import import_module

from django.apps import AppConfig


class ExaminationConfig(AppConfig):
    name = "reviews.examination"

    def ready(self) -> None:
        import_module("reviews.examination.tasks")  # registers its handler
