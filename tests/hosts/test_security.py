"""TLS and SASL, against a broker that demands them."""

import subprocess
import sys

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from pydantic import ValidationError

from bothways.agents.hosts.settings import KafkaSettings
from bothways.errors import ConfigError, Unavailable
from tests.hosts.script import event
from tests.hosts.sites import open_site, until
from tests.kafka import Kafka

PASSWORD = "correct-horse"
LOGIN = {"user": "sync", "password": PASSWORD}
MODULES = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pems")
    authority = trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca")
    for name in ("broker", "client"):
        issued = authority.issue_cert("127.0.0.1")
        # Kafka reads only PKCS #8 keys.
        key = serialization.load_pem_private_key(issued.private_key_pem.bytes(), None).private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        (folder / name).write_bytes(key + issued.cert_chain_pems[0].bytes())
    return {name: str(folder / name) for name in ("ca", "broker", "client")}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory, pems):
    plain = f'{MODULES}.plain.PlainLoginModule required user_sync="{PASSWORD}";'
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": pems["broker"],
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": pems["ca"],
        "listener.name.mutual.ssl.client.auth": "required",
        "listener.name.login.sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512",
        "listener.name.login.plain.sasl.jaas.config": plain,
        "listener.name.login.scram-sha-512.sasl.jaas.config": f"{MODULES}.scram.ScramLoginModule required;",
    }
    listeners = {"MUTUAL": "SSL", "LOGIN": "SASL_SSL"}
    scram = f"SCRAM-SHA-512=[name=sync,password={PASSWORD}]"
    with Kafka(tmp_path_factory.mktemp("kafka"), listeners=listeners, properties=properties, scram=scram) as kafka:
        yield kafka


@pytest.mark.parametrize("mechanism", [None, "PLAIN", "SCRAM-SHA-512"])
async def test_a_worker_and_the_inspector_sign_in(tmp_path, guarded, pems, mechanism):
    if mechanism:
        listener, settings = "LOGIN", {"tls": {"ca_file": pems["ca"]}, "sasl": LOGIN | {"mechanism": mechanism}}
    else:
        listener, settings = "MUTUAL", {"tls": {"ca_file": pems["ca"], "cert_file": pems["client"]}}
    async with open_site(tmp_path, guarded.addresses(listener), **settings) as site:
        await site.send(event("a/k", "tell", "b/k", 1))
        process = site.start()
        await until(lambda: site.holds("b/k", [1]))
        assert PASSWORD not in process.output + repr(site.settings)


async def test_a_wrong_password_an_unknown_authority_and_a_missing_certificate_are_refused(tmp_path, guarded, pems):
    trusting = {"ca_file": pems["ca"]}
    for listener, settings, reason in [
        ("LOGIN", {"tls": trusting, "sasl": LOGIN | {"password": "wrong-horse"}}, "Authentication failed"),
        ("LOGIN", {"tls": True, "sasl": LOGIN}, "CERTIFICATE_VERIFY_FAILED"),
        ("MUTUAL", {"tls": trusting}, "kafka.tls"),
    ]:
        with pytest.raises(Unavailable, match=reason) as refusal:
            async with open_site(tmp_path, guarded.addresses(listener), **settings):
                pass
        assert "horse" not in str(refusal.value)


def test_settings_refuse_a_clear_password_and_name_a_missing_file():
    with pytest.raises(ValidationError, match="sends the password as it is") as refusal:
        KafkaSettings(brokers=["127.0.0.1:9092"], sasl=LOGIN | {"mechanism": "PLAIN"})
    assert PASSWORD not in str(refusal.value)
    with pytest.raises(ConfigError, match="cannot load missing"):
        KafkaSettings(brokers=["127.0.0.1:9092"], tls={"ca_file": "missing"}).tls.context()


@pytest.mark.parametrize(("module", "heavy"), [("settings", "aiokafka"), ("embedded", "aiokafka"), ("backup", "faust")])
def test_only_a_worker_pays_for_heavy_imports(module, heavy):
    check = f"import sys, bothways.agents.hosts.{module}; assert {heavy!r} not in sys.modules"
    subprocess.run([sys.executable, "-c", check], check=True)
