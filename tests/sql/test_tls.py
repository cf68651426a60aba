"""Addresses as providers print them, TLS, and where a password may go."""

import ssl
import subprocess
from contextlib import closing

import pytest

from hack.process import wait_for
from hack.tools import conda_prefix
from tests.support.certificates import lax_authority
from tests.support.databases import PASSWORD, USER, Database, Server, server
from tests.support.flows import run_flow
from tests.support.sql import only, statement

ENCRYPTED = {
    "postgresql": "SELECT ssl AS tls FROM pg_stat_ssl WHERE pid = pg_backend_pid()",
    "mysql": "SHOW SESSION STATUS LIKE 'Ssl_cipher'",
}


async def connect(url, **secret):
    """Whether the connection is encrypted, or else why the run failed for good."""
    query = ENCRYPTED["mysql" if url.startswith("mysql") else "postgresql"]
    flow = statement(query, connection="db", into="rows", retry={"attempts": 0})
    ran = await run_flow(flow, {}, secrets={"db": {"url": url} | secret})
    if ran.failure:
        assert ran.failure.kind == "Permanent" and PASSWORD not in ran.failure.text, ran.failure.text
        return ran.failure.text
    return bool(list(ran.messages("run")[0]["rows"][0].values())[-1])


@pytest.fixture(autouse=True)
def strict_as_python_3_13(monkeypatch):
    make = ssl.create_default_context

    def strict(*arguments, **options):
        context = make(*arguments, **options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    """A PostgreSQL with a certificate for `localhost`. It asks the user `plain` for the password itself."""
    folder = tmp_path_factory.mktemp("secured")
    lax_authority(folder, "localhost")
    started = Server("postgresql", folder)
    with (folder / "data/postgresql.conf").open("a") as settings:
        settings.write(f"ssl = on\nssl_cert_file = '{folder}/tls.crt'\nssl_key_file = '{folder}/tls.key'\n")
    rules = ["host all plain 127.0.0.1/32 password", "host all all 127.0.0.1/32 scram-sha-256"]
    (folder / "data/pg_hba.conf").write_text("\n".join(rules))
    with started, closing(Database("postgresql", started.admin_url)) as started.admin:
        started.admin.run(f"CREATE USER plain PASSWORD '{PASSWORD}'")
        yield started


@pytest.mark.parametrize(
    ("host", "options", "works"),
    [
        ("127.0.0.1", "", True),
        ("127.0.0.1", "sslmode=disable", True),
        ("127.0.0.1", "sslmode=require&channel_binding=require", True),
        ("127.0.0.1", "sslmode=disable&channel_binding=require", False),
        ("127.0.0.1", "connect_timeout=5&keepalives=1&keepalives_idle=30&gssencmode=disable", True),
        ("127.0.0.1", "options=-c%20search_path%3Dpublic&application_name=mine", True),
        ("127.0.0.1", "target_session_attrs=read-write&sslnegotiation=direct&sslmode=require", True),
        ("127.0.0.1", "ssl=true", True),
        ("127.0.0.1", "sslmode=verify-ca&sslrootcert={ca}", True),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert={ca}", False),
        ("localhost", "sslmode=verify-full&sslrootcert={ca}&hostaddr=127.0.0.1", True),
        ("localhost", "sslrootcert=system&hostaddr=127.0.0.1", False),
        ("localhost", "sslmode=require&sslrootcert=system", False),
        ("127.0.0.1", "sslmode=verify-ca", False),
        ("127.0.0.1", "sslmode=verify-full&sslrootcert={ca}.absent", False),
        ("127.0.0.1", "sslmode=sometimes", False),
        ("127.0.0.1", "connect_timeout=soon", False),
        ("127.0.0.1", "no_such_option=1", False),
        ("127.0.0.1", "require_auth=md5", False),
    ],
)
async def test_an_address_does_what_it_does_in_psql(secured, host, options, works):
    url = f"{secured.admin_url.replace('127.0.0.1', host)}?{options.format(ca=secured.folder / 'ca.crt')}"
    psql = [conda_prefix("postgresql=18") / "bin/psql", "-XAtc", ENCRYPTED["postgresql"], url]
    answer = subprocess.run(psql, capture_output=True, text=True).stdout.strip()
    ours = await connect(url)
    assert bool(answer) == works
    assert ours == (answer == "t") if works else isinstance(ours, str)


@pytest.mark.parametrize("options", ["sslrootcert=system", "sslmode=verify-full"])
async def test_postgresql_can_trust_the_systems_authorities(secured, monkeypatch, options):
    by_ip = f"{secured.admin_url}?{options}"
    by_name = by_ip.replace("127.0.0.1", "localhost") + "&hostaddr=127.0.0.1"
    assert "not trusted" in await connect(by_name)
    monkeypatch.setenv("SSL_CERT_FILE", str(secured.folder / "ca.crt"))
    assert await connect(by_name) is True
    assert "not trusted" in await connect(by_ip)


async def test_the_secrets_authority_checks_the_name_unless_the_address_says_verify_ca(secured, tmp_path):
    ca, url = {"ca.crt": (secured.folder / "ca.crt").read_text()}, secured.admin_url
    assert await connect(url.replace("127.0.0.1", "localhost") + "?hostaddr=127.0.0.1", **ca) is True
    assert "not trusted" in await connect(url, **ca)
    assert await connect(f"{url}?sslmode=verify-ca", **ca) is True
    other = {"ca.crt": lax_authority(tmp_path, "localhost")}
    assert "not trusted" in await connect(f"{url}?sslmode=verify-ca", **other)


@only("postgresql", "mariadb")
async def test_an_authority_in_the_secret_forbids_a_plain_connection(db, tmp_path):
    assert await connect(db.url) is False
    assert "offers no TLS" in await connect(db.url, **{"ca.crt": lax_authority(tmp_path, "localhost")})


async def test_postgresql_gets_a_password_in_the_clear_only_if_the_address_says_so(secured, monkeypatch):
    url = secured.admin_url.replace(USER, "plain")

    def offer_tls(setting):
        secured.admin.run(f"ALTER SYSTEM SET ssl = {setting}", "SELECT pg_reload_conf()")
        wait_for(lambda: secured.admin.value("SHOW ssl") == setting, "the new setting")

    offer_tls("off")
    try:
        assert await connect(url) is False
        monkeypatch.setattr("headrace.steps.sql.postgresql.connection.is_loopback", lambda _: False)
        assert "offers no TLS" in await connect(url)
        assert "offers no TLS" in await connect(f"{url}?sslmode=prefer")
        assert await connect(f"{url}?sslmode=disable") is False
        assert await connect(secured.admin_url) is False  # SCRAM sends no password.
    finally:
        offer_tls("on")
    assert await connect(url) is True


@only("mysql")
async def test_mysql_uses_tls_unless_told_not_to_and_takes_its_own_authority(db, tmp_path):
    ca = {"ca.crt": (server("mysql").folder / "data/ca.pem").read_text()}
    assert await connect(db.url) is True
    assert await connect(f"{db.url}?ssl-mode=DISABLED") is False
    assert await connect(f"{db.url}?ssl-mode=REQUIRED") is True
    assert await connect(f"{db.url}?ssl-mode=VERIFY_CA", **ca) is True
    assert "mismatch" in await connect(db.url, **ca)
    assert "mismatch" in await connect(f"{db.url}?ssl-mode=PREFERRED", **ca)
    other = {"ca.crt": lax_authority(tmp_path, "localhost")}
    for mode in ("VERIFY_CA", "REQUIRED"):
        assert "not trusted" in await connect(f"{db.url}?ssl-mode={mode}", **other)


@only("mysql")
async def test_mysql_with_no_tls_gets_the_password_only_if_the_address_says_so(db, monkeypatch):
    reload = "ALTER INSTANCE RELOAD TLS NO ROLLBACK ON ERROR"
    db.run("SET @certificate = @@ssl_cert", "SET GLOBAL ssl_cert = 'absent.pem'", reload)
    try:
        assert "offers no TLS" in await connect(f"{db.url}?ssl-mode=REQUIRED")
        db.run("FLUSH PRIVILEGES")  # Empties the cache that spares a login the password itself.
        assert await connect(db.url) is False
        db.run("FLUSH PRIVILEGES")
        monkeypatch.setattr("headrace.steps.sql.mysql.connection.is_loopback", lambda _: False)
        assert "offers no TLS" in await connect(db.url)
        assert await connect(f"{db.url}?ssl-mode=DISABLED") is False
    finally:
        db.run("SET GLOBAL ssl_cert = @certificate", reload)
