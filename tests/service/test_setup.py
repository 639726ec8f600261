"""The site configuration, and the ledger's schema."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st

from radscore.cli.main import main
from radscore.errors import Refusal
from radscore_service.config import ClinicalSettings, SiteConfig, Web
from radscore_service.ledger.database import FILE_NAME, REVISION, Ledger
from radscore_service.ledger.tables import Base
from radscore_service.listener import Listener
from radscore_service.peers.address import Archive, Sender, Tls, WebDestination
from radscore_service.routing import Route
from support.orthanc import free_port
from support.service_cases import DEMO_MODEL


@pytest.fixture
def written(tmp_path):
    assert main(["init", str(tmp_path / "site.yaml")]) == 0
    return tmp_path / "site.yaml"


def test_init_writes_a_private_configuration_and_never_overwrites(written):
    assert SiteConfig.load(written).data_dir == written.parent / "data"
    assert written.stat().st_mode & 0o077 == 0
    assert main(["init", str(written)]) == 1


def test_every_example_in_it_is_valid_and_every_setting_has_one(written):
    text = re.sub(r"^( *)# (?=[a-z_]+:( |$)| )", r"\1", written.read_text(), flags=re.MULTILINE)
    written.write_text(text)
    written.with_name("rules.yaml").write_text("prefer: [{description: repeat}]")
    config = SiteConfig.load(written)
    assert config.tls.key == written.parent / "radscore.key"
    assert set(SiteConfig.model_fields) - config.model_fields_set == {"model"}
    assert config.sequences.prefer


def test_the_reference_has_every_setting():
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    sections = (SiteConfig, Web, ClinicalSettings, Route, Tls, Archive, WebDestination, Sender)
    assert [it for own in sections for it in own.model_fields if f"`{it}`" not in page] == []


def test_check_echoes_each_peer(written, capsys):
    with closing(Listener("PACS", ("127.0.0.1", 0), print)) as pacs:
        settings = {"data_dir": "data", "model": str(DEMO_MODEL), "reserve_gb": 0}
        settings["destinations"] = {"pacs": f"PACS@127.0.0.1:{pacs.port}"}
        written.write_text(yaml.dump(settings))
        assert main(["check", f"--config={written}"]) == 0
        settings["archive"] = f"PACS@127.0.0.1:{free_port()}"
        settings["routes"] = [{"model": "absent", "contour_with": f"WRONG@127.0.0.1:{pacs.port}"}]
        written.write_text(yaml.dump(settings))
        assert main(["check", f"--config={written}"]) == 1
    printed = capsys.readouterr()
    assert "3 problem" in printed.err
    assert "Check both AE titles" in printed.out


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"listen": "0.0.0.0"}, "list who may send"),
        ({"web": {"listen": "0.0.0.0"}}, "web.https or web.proxy"),
        ({"archive": {"address": "A@pacs:104", "tls": True}}, "under 'tls'"),
        ({"destinations": {"a": "pacs:104"}}, "AET@HOST:PORT"),
        ({"destinations": {"a": {"address": "http://pacs/web", "token": "x"}}}, "https://"),
        ({"destinations": {"a": "https://me:secret@pacs/web"}}, "apart from the address"),
        ({"routes": [{"model": "m", "destinations": ["b"]}]}, "not in 'destinations'"),
        ({"ae_title": "RÖNTGEN"}, "1 to 16 ASCII"),
        ({"retention_day": 5}, "retention_day: unknown setting"),
    ],
)
def test_unsafe_or_mistaken_settings_are_refused(settings, message):
    with pytest.raises(Refusal, match=message):
        SiteConfig.from_data(settings, "site.yaml")


_KEYS = st.sampled_from([*SiteConfig.model_fields, "address", "headers", "folder", "key", "x"])
_LEAVES = st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8)
_LEAVES |= st.sampled_from(["A@pacs:104", "https://pacs", "~nobody-at-all/x", "127.0.0.1"])


@given(st.recursive(_LEAVES, lambda it: st.lists(it) | st.dictionaries(_KEYS, it), max_leaves=6))
def test_any_document_is_a_configuration_or_a_refusal(tmp_path_factory, document):
    (file := tmp_path_factory.getbasetemp() / "any.yaml").write_text(yaml.dump(document))
    try:
        assert SiteConfig.load(file).listen.is_loopback or document["senders"]
    except Refusal as refusal:
        assert "any.yaml" in str(refusal)  # noqa: PT017


def test_the_migrations_give_the_tables_that_the_code_uses(tmp_path):
    with closing(Ledger(tmp_path)) as ledger, ledger.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        assert MigrationContext.configure(connection).get_current_revision() == REVISION
        assert connection.exec_driver_sql("PRAGMA synchronous").scalar() == 2


def test_a_newer_releases_ledger_is_refused(tmp_path):
    Ledger(tmp_path).close()
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as ledger, ledger:
        ledger.execute("UPDATE alembic_version SET version_num = 'v999'")
    with pytest.raises(Refusal, match="newer radscore"):
        Ledger(tmp_path)
