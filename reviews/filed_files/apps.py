from django.apps import AppConfig


class FiledFilesConfig(AppConfig):
    name = "reviews.filed_files"
