from django.apps import AppConfig


class FiledFilesConfig(AppConfig):
    name = "reviews.filings.filed_files"
