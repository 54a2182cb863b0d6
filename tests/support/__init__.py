# Here, so that a live server can be started without Django's settings.
PASSWORD = "a long enough passphrase"
