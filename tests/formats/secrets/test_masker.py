import json
import re

import pytest

from lineage_app.formats.secrets import names
from lineage_app.formats.secrets.masker import Masker, Role
from lineage_app.formats.secrets.names import may_hold_a_secret, secret_screen

MASKER = Masker(lambda: b"a key")
LEAKS = [
    ("postgres://etl:MADEUP1@db:5432/gl", "postgres://etl:***@db:5432/gl"),
    ("postgres://etl:MADE@UP1@db/gl?user=a@b", "postgres://etl:***@db/gl?user=a@b"),
    ("s3a://AKIAID:MADEUP/with+a/slash0@bucket/k", "s3a://AKIAID:***@bucket/k"),
    ("https://ghp_MADEUPMADEUPMADEUP@git.example/r.git", "https://***@git.example/r.git"),
    ("jdbc:oracle:thin:app/MADEUP1@db:1521:gl", "jdbc:oracle:thin:app/***@db:1521:gl"),
    ('jdbc:oracle:thin:app/"MADE UP"@//db/gl', 'jdbc:oracle:thin:app/"***"@//db/gl'),
    ("https://a.example/c?sv=1&sig=MADE%2BUP&se=2", "https://a.example/c?sv=1&sig=***&se=2"),
    ("https://a.example/c?X-Amz-Signature=MADEUP", "https://a.example/c?X-Amz-Signature=***"),
    ("s3://b/k?aws_session_token=MADEUP4", "s3://b/k?aws_session_token=***"),
    ("snowflake://etl@bank.example:MADEUP@account/gl", "snowflake://etl@bank.example:***@account/gl"),
    (f"https://{'madeup12' * 6}@git.example/r", "https://***@git.example/r"),
    ("https://a.example/k?Signature=MADEUP&Expires=1", "https://a.example/k?Signature=***&Expires=1"),
    (f"https://a.example/?key=AIza{'MADEUP1' * 5}", "https://a.example/?key=***"),
    ("https://hooks.slack.com/services/T0000/B0000/MADEUPMADEUP", "https://hooks.slack.com/services/***"),
    ("jdbc:teradata://db/PASSWORD=MADEUP,USER=etl", "jdbc:teradata://db/PASSWORD=***,USER=etl"),
    ("etl:MADEUP@tcp(db:3306)/gl", "etl:***@tcp(db:3306)/gl"),
    ("<user>etl</user><password>MADEUP</password>", "<user>etl</user><password>***</password>"),
    ("refused eyJMADEUP.eyJMADEUP.MADEUP", "refused ***"),
    ("curl -s -u etl:MADEUP https://a.example", "curl -s -u etl:*** https://a.example"),
    ("curl -H 'X-Api-Key:MADEUP'", "curl -H 'X-Api-Key:***'"),
    ("mysql -u etl -P3306 -pMADEUP gl", "mysql -u etl -P3306 -p*** gl"),
    ("sqlcmd -U etl -P 'MADE UP' -i a.sql", "sqlcmd -U etl -P '***' -i a.sql"),
    ("sqlldr userid=etl/MADEUP@gl", "sqlldr userid=etl/***@gl"),
    (".LOGON db/etl,MADEUP;", ".LOGON db/etl,***;"),
    ("DB_PASS=MADEUP DBT_ENV_SECRET_GIT=MADEUP dbt build", "DB_PASS=*** DBT_ENV_SECRET_GIT=*** dbt build"),
    ("SELECT 1\nGO\nALTER LOGIN a WITH PASSWORD = N'MADEUP'", "SELECT 1\nGO\nALTER LOGIN a WITH PASSWORD = N'***'"),
    ("SET s3_secret_access_key TO 'MADEUP'", "SET s3_secret_access_key TO '***'"),
    ('USING jdbc OPTIONS (user "a", password "MADEUP")', 'USING jdbc OPTIONS (user "a", password "***")'),
    ("SELECT * FROM mysql('db', 'gl', 't', 'a', 'MADEUP')", "SELECT * FROM mysql('db', 'gl', 't', 'a', '***')"),
    ("password=MADEUP host=db", "password=*** host=db"),
    ("host=db password = 'MADE \\' UP' dbname=gl", "host=db password = '***' dbname=gl"),
    ("Server=db;PWD={MADE;UP};Encrypt=yes", "Server=db;PWD=***;Encrypt=yes"),
    ("AccountName=a;AccountKey=MADE/UP==;x=1", "AccountName=a;AccountKey=***;x=1"),
    ("PGPASSWORD=MADEUP psql -h db", "PGPASSWORD=*** psql -h db"),
    ("load --password MADEUP --table t", "load --password *** --table t"),
    ("load --db-password=MADEUP", "load --db-password=***"),
    ('{"user": "a", "clientSecret": "MADEUP"}', '{"user": "a", "clientSecret": "***"}'),
    ('"{\\"password\\": \\"MADEUP\\"}"', '"{\\"password\\": \\"***\\"}"'),
    ("user: a\npassword: MADEUP\n", "user: a\npassword: ***\n"),
    ('reader.option("password", "MADEUP")', 'reader.option("password", "***")'),
    (
        "-----BEGIN PRIVATE KEY-----\nMADEUP\n-----END PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----***-----END PRIVATE KEY-----",
    ),
    ("SET fs.azure.account.key.a.dfs.core.windows.net=MADEUP;", "SET fs.azure.account.key.a.dfs.core.windows.net=***;"),
    ("CREATE SECRET (TYPE s3, KEY_ID 'a', SECRET 'MADEUP')", "CREATE SECRET (TYPE s3, KEY_ID 'a', SECRET '***')"),
    ("CREATE USER a IDENTIFIED BY MADEUP;", "CREATE USER a IDENTIFIED BY ***;"),
    ("ATTACH 'host=db password=MADEUP' AS gl", "ATTACH 'host=db password=***' AS gl"),
    ("SELECT * FROM dblink('host=db password=MADEUP', 'x')", "SELECT * FROM dblink('host=db password=***', 'x')"),
    (
        "COPY t FROM 's3://b' CREDENTIALS 'aws_access_key_id=a;aws_secret_access_key=MADEUP'",
        "COPY t FROM 's3://b' CREDENTIALS 'aws_access_key_id=a;aws_secret_access_key=***'",
    ),
]
HONEST = [
    "SELECT token, password, secret FROM t WHERE password='hunter2' AND token = 'a-long-name-of-an-asset'",
    "SELECT * FROM a JOIN b ON a.token=b.token AND a.api_key=b.api_key",
    "UPDATE users SET password = 'expired', access_token = NULL WHERE secret = 'yes'",
    "DELETE FROM t WHERE (aws_secret_key = 'revoked')",
    "SELECT password 'alias', CASE WHEN pwd='x' THEN '***' END FROM t",
    "SELECT 1 FROM t WHERE url LIKE '%?password=expired%' OR url LIKE 'https://a/?sig=%' OR url ~ '[?&]token=([^&]+)'",
    "SELECT 'https://a.example/?access_token=' || token, 'http://db:80','a@b.example' FROM t",
    "SELECT x FROM t WHERE a LIKE 'x' ESCAPE '\\' AND b = ';' AND password = 'hunter2'",
    "INSERT INTO t (\"password\", \"email\") VALUES ('password=hunter2', 'a@b.example')",
    "CREATE TABLE t (password VARCHAR(20), \"secret\" TEXT, token TEXT CHECK (token = 'a-long-name-of-an-asset'))",
    "UNLOAD ('SELECT a FROM t WHERE password = ''hunter2''') TO 's3://b'",
    "SET token = 'ETH'; SELECT $token",
    "# don't edit\nSELECT a // 2 FROM t WHERE password = 'hunter2'",
    "CREATE TABLE t (login STRUCT<name: STRING, password: STRING>)",
    "s3://lake/prices/token=a-long-name-of-an-asset/secret=no",
    "abfss://container@account.dfs.core.windows.net/t",
    "arn:aws:secretsmanager:us-east-1:1:secret:ledger",
    "git@git.example:bank/ledger.git",
    "ssh://git@git.example:22/bank/ledger.git@v1",
    "EXEC load @AccountKey = 40001, @master_key = 17, @is_secret = 1, @pass = 2",
    "SET storage_key = '2026/09/loans.csv'; CALL load(account_key => '4000-1000-2000-01')",
    "SELECT 1 FROM t -- bearer certificates_of_deposit",
]


@pytest.mark.parametrize(("leak", "masked"), LEAKS)
@pytest.mark.parametrize("role", [Role.NOTE, Role.LOGIC])
def test_a_credential_is_masked_and_nothing_beside_it(leak, masked, role):
    assert MASKER.text(leak, role) == MASKER.text(masked, role) == masked


@pytest.mark.parametrize("text", HONEST)
def test_columns_and_data_that_are_named_like_secrets_stay(text):
    assert MASKER.text(text) == text


def test_a_comment_is_masked_and_still_ends():
    assert MASKER.text("SELECT 1 /* password=MADEUP*/ FROM t") == "SELECT 1 /* password=****/ FROM t"


def test_one_statement_can_have_a_column_and_a_credential():
    sql = "COPY INTO @s FROM (SELECT a FROM t WHERE password='x1') CREDENTIALS=(AWS_KEY_ID='a' AWS_SECRET_KEY='{}')"
    assert MASKER.text(sql.format("MADEUP")) == sql.format("***")


@pytest.mark.parametrize(
    "text",
    [
        "SELECT 1 FROM t WHERE url = 'https://a/?password={}'",
        "SET token = 'long-enough-{}'",
        "a/b?token={}",
        "SET master_key = 'looksGenerated+{}'",
    ],
)
def test_what_may_be_logic_is_masked_so_that_it_still_differs(text):
    one, again, other = (MASKER.text(text.format(value)) for value in ("MADEUP1", "MADEUP1", "MADEUP2"))
    assert ("MADEUP" in one, one == again == MASKER.text(one), one == other) == (False, True, False)
    assert one != Masker(lambda: b"another key").text(text.format("MADEUP1"))


def test_values_are_masked_by_their_names():
    names = ["AWS_SESSION_TOKEN", "DATABRICKS_TOKEN", "MY_TOKEN", "spark.hadoop.fs.azure.account.key.a.example"]
    names += ["DB_PASSWORD_PROD", "AIRFLOW__CORE__FERNET_KEY", "AZURE_DEVOPS_EXT_PAT", "AZURE_STORAGE_KEY"]
    facets = {
        "environmentVariables": [{"name": name, "value": "MADEUP"} for name in names],
        "spark_properties": dict.fromkeys([*names, "fs.s3a.secret.key", "sfPassword"], "MADEUP"),
        "http": {"Authorization": "Bearer MADEUP", "password": 987654, "arguments": ["--api-key", "MADEUP"]},
        "errorMessage": {"message": "Couldn't select a host where password=MADEUP. Authorization: Bearer MADEUP"},
    }
    masked = str(MASKER.event(facets))
    assert ("MADEUP" in masked, "987654" in masked, all(name in masked for name in names)) == (False, False, True)


def test_parameters_and_columns_that_are_data_stay():
    parameters = {"token": "USDC", "base_token": "0x" + "a" * 40, "account_key": "1001", "use_password": "false"}
    parameters |= {"AccountKey": "40001", "master_key": "4000-1000-2000-01", "is_secret": "Y"}
    lineage = {"password": {"inputFields": [{"transformations": [{"description": "IF(secret = 'yes', 1, 0)"}]}]}}
    event = {"parameters": parameters, "columnLineage": {"fields": lineage}, "fields": [{"name": "token"}]}
    assert MASKER.event(event) == event


def test_a_record_of_tieouts_own_is_masked_only_where_it_quotes_a_run():
    kept = {"values": {"secret": "100.00"}, "where": {"password": "reset"}, "details": ["Keeps rows where pwd = 'x'."]}
    hop = {"sql": "SET s3_secret_access_key = 'MADEUP'", "parameters": {"DATABRICKS_TOKEN": "MADEUP"}}
    masked = {"sql": "SET s3_secret_access_key = '***'", "parameters": {"DATABRICKS_TOKEN": "***"}}
    assert MASKER.record(kept | {"hop": hop}) == kept | {"hop": masked}


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT pgp_sym_decrypt(ssn::bytea, '{}', 'cipher-algo=aes256') FROM t WHERE kind = 'a'",
        "SELECT public.PGP_SYM_ENCRYPT (concat(a, ', ', b), '{}'::text)",
        "SELECT pgp_pub_decrypt(a, dearmor(k.secret_key), '{}') FROM t, k",
        "SELECT convert_from(decrypt(decode(a, 'hex'), decode('{}', 'hex'), 'aes'), 'utf8')",
        "SELECT AES_DECRYPT(FROM_BASE64(a), UNHEX(SHA2('{}', 512)))",
        "SELECT aes_decrypt(a, \"{}\", 'GCM')",
        "SELECT TRY_DECRYPT(a, /* it's the key, */ '{}')",
        "SELECT ENCRYPT(a, $${}$$)",
        "SELECT decrypt('aes-256-gcm', a, '{}', iv)",
        "SELECT DecryptByPassPhrase(N'{}', a)",
        "SELECT AEAD.DECRYPT_STRING(FROM_BASE64('{}'), a, 'context')",
        "SELECT DBMS_CRYPTO.DECRYPT(key => UTL_RAW.CAST_TO_RAW('{}'), src => a, typ => 4358) FROM t",
        "SELECT hmac(a, '{}', 'sha256')",
        "SELECT pgp_sym_encrypt(pgp_sym_decrypt(a, '{0}'), '{0}'), aes_encrypt(b, '{0}')",
        "EXECUTE 'SELECT pgp_sym_decrypt(a, ''{}'') FROM t'",
        "SELECT pgp_sym_decrypt(a, '{}",
        '["load", "-p", "{}", "--table", "t"]',
    ],
)
def test_a_ciphers_key_is_masked_so_that_another_key_is_other_logic(sql):
    one, other = (MASKER.text(sql.format(key)) for key in ("MADEUP1", "MADEUP2"))
    assert re.sub(r"\*\*\*#\w{16}", "***", one) == MASKER.text(sql.format("MADEUP1"), Role.NOTE) == sql.format("***")
    assert (MASKER.text(one), one == other) == (one, False)


@pytest.mark.parametrize("key", ["0xABCDEF", "X'ABCDEF'"])
def test_a_key_in_hexadecimal_becomes_a_string_so_that_the_sql_still_parses(key):
    assert MASKER.text(f"SELECT AES_DECRYPT(a, {key})", Role.NOTE) == "SELECT AES_DECRYPT(a, '***')"


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT pgp_sym_decrypt(a, current_setting('app.key'), 'cipher-algo=aes256'), 'b' FROM t",
        "SELECT aes_decrypt(a, secret('scope', 'name'), 'GCM'), encrypt('text', :key, 'aes')",
        "SELECT pgp_sym_decrypt(a, (SELECT k FROM keys WHERE name = 'ssn')), pgp_sym_decrypt(a, \"Key\")",
        "SELECT decrypt(a, decode(k, 'hex'), 'aes'), decrypt(a, '${key}'), is_encrypt(a, 'yes'), decrypted(a, 'b')",
        "SELECT 1 FROM t WHERE note = 'decrypt(a, ' AND b = 'c' AND flag IN ('-p', 'x') AND f = ANY(ARRAY['-p', 'x'])",
    ],
)
def test_sql_that_looks_its_key_up_or_has_none_stays(sql):
    assert MASKER.text(sql) == sql


@pytest.mark.parametrize(
    "command",
    [
        "load --password {} --table t",
        "load -password {}",
        "-p {}",
        "/usr/bin/mysql -u ssh -P 3306 -p {} gl",
        "mysql -u etl -p{} gl",
        "sqlcmd -S db -P {}",
        "sshpass -p {} ssh -p 22 host",
        "curl -u etl:{} https://a.example",
        "redis-cli -p 6379 -a {}",
        "psql -p port -d gl",
        "mkdir -p out",
        "mysql -p -D gl",
        "load -p 2026-09-30 -p 8080:80 -p ./profiles -p entity=north -p --table t",
    ],
)
@pytest.mark.parametrize("written", [list, json.dumps, repr, lambda each: json.dumps(json.dumps(each))])
def test_a_password_in_a_list_of_arguments_is_masked_and_nothing_beside_it(command, written):
    sent, kept = ({"command": written(command.format(each).split())} for each in ("MADEUP", "***"))
    assert MASKER.event(sent) == kept
    assert may_hold_a_secret(json.dumps(sent)) or sent == kept


def test_the_screen_for_lines_passes_no_secret_that_the_plain_search_would_stop():
    screen = secret_screen()

    def line(text):
        return json.dumps({"cell": {"rows": 12}, "reason": text}).encode()

    assert not screen(line("Deposits of 2026"))
    assert [sent for sent, _ in LEAKS if not screen(line(sent))] == []
    assert [hint for hint in names._HINTS if not screen(f"{{}}1{hint}2".encode())] == []
