from lineage_app.accounts.encryption import decrypt

STORED = "gAAAAABrORXVyGIHBJxwcQ-UwnmtHmQV8GC0decrkDeNnofrRJOV2RU0sEOL4sOIjOv4wfJd1qqCWxUqjvyc4DYbrr5TukMfbQ=="


def test_a_stored_secret_decrypts_under_the_key_that_it_was_stored_with(settings):
    assert decrypt(STORED) is None
    settings.TIEOUT_OLD_SECRET_KEY = "an earlier key"
    assert decrypt(STORED) == "MADEUP"
