import os

from django.core.wsgi import get_wsgi_application
from django.urls import get_resolver

from lineage_app.web.draining import finishing_refused_uploads

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "lineage_app.config.settings")

application = finishing_refused_uploads(get_wsgi_application())
get_resolver().check()  # loads every view now, so that the first request is not the slow one
