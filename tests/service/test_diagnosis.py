"""The mistakes of a first installation, and what radscore says about them."""

import pytest
import yaml

from radscore.cli.main import main
from support.certificates import make_authority
from support.orthanc import free_port, orthanc, tls_settings
from support.running_console import running_console
from support.running_service import eventually, running_service
from support.service_cases import DEMO_MODEL, MODEL, new_study


@pytest.fixture(scope="module")
def site(program, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    keys = make_authority(program("openssl"), folder / "ours", "pacs", "radscore")
    stranger = make_authority(program("openssl"), folder / "theirs", "stranger")["stranger"]
    secured = tls_settings(keys["pacs"])
    with orthanc(program, folder / "pacs", DicomCheckCalledAet=True, **secured) as pacs:
        yield pacs, keys["radscore"], stranger


@pytest.mark.parametrize(
    ("mistake", "said"),
    [
        ("none", "answers at"),
        ("port", "refuses connections"),
        ("no tls", "Give it 'tls: true'"),
        ("plain port", "no TLS handshake"),
        ("authority", "is not accepted: "),
        ("own certificate", "Does it trust stranger.crt?"),
        ("title", "Check both AE titles"),
    ],
)
def test_check_tells_a_dead_pacs_from_each_mistake(site, tmp_path, capsys, mistake, said):
    pacs, ours, stranger = site
    port = {"port": free_port(), "plain port": pacs.http_port}.get(mistake, pacs.port)
    title = "ORTHANK" if mistake == "title" else "ORTHANC"
    node = {"address": f"{title}@127.0.0.1:{port}", "tls": mistake != "no tls"}
    tls = {
        "authority": ours | {"trusted": stranger["trusted"]},
        "own certificate": stranger | {"trusted": ours["trusted"]},
    }.get(mistake, ours)
    settings = {"data_dir": "data", "reserve_gb": 0, "destinations": {"pacs": node}, "tls": tls}
    (file := tmp_path / "site.yaml").write_text(yaml.dump(settings))
    assert main(["check", f"--config={file}"]) == (mistake != "none")
    assert said in capsys.readouterr().out


def test_a_delivery_that_fails_says_which_layer_did(site, tmp_path):
    pacs, ours, stranger = site
    destinations = {
        name: {"address": f"ORTHANC@127.0.0.1:{port}", "tls": True, "picture": False}
        for name, port in {"down": free_port(), "up": pacs.port}.items()
    }
    tls = ours | {"trusted": stranger["trusted"], "listen": False}
    with running_service(DEMO_MODEL, tmp_path, destinations=destinations, tls=tls) as live:
        images, mask, _ = new_study()
        live.send([*images, mask])
        eventually(lambda: sum(bool(it.error) for it in live.service.status().outbox) == 2)
        errors = {it.destination: it.error for it in live.service.status().outbox}
    assert "refuses connections" in errors["down"]
    assert "certificate of ORTHANC" in errors["up"]


def test_check_names_the_data_folder_and_counts_refused_tables(tmp_path, capsys):
    settings = {"data_dir": "dtaa", "reserve_gb": 0, "clinical": {"folder": "tables"}}
    (file := tmp_path / "site.yaml").write_text(yaml.dump(settings))
    (tmp_path / "tables").mkdir()
    for name in ("bad.csv", "bad.csv.refused.txt", "good.csv", "deleted.csv.refused.txt"):
        (tmp_path / "tables" / name).touch()
    assert main(["check", f"--config={file}"]) == 1
    said = capsys.readouterr().out
    assert f"{tmp_path / 'dtaa'} holds no studies" in said
    assert "1 clinical table(s) were refused" in said


def test_a_study_that_no_route_takes_is_told_what_each_needs(tmp_path, capsys):
    routes = [
        {"model": MODEL, "segments": "GTV*", "calling_ae": "SCANNER"},
        {"model": "neck", "headers": {"StudyDescription": "*NECK*"}, "called_ae": "NECK"},
        {"model": "absent", "calling_ae": "SCAN*"},
    ]
    (file := tmp_path / "site.yaml").write_text(
        yaml.dump({"data_dir": "service", "routes": routes})
    )
    main(["models", "install", str(DEMO_MODEL), f"--config={file}"])
    main(["models", "promote", MODEL, "1", "--override=A test", f"--config={file}"])
    with running_console(tmp_path, model=None, routes=routes) as console:
        _, mask, _ = new_study(segments=["<b>Tumour"])
        console.live.send([mask])
        study = console.live.view(mask).id
        assert main(["jobs", "explain", str(study), f"--config={file}"]) == 0
        page = console.browser("reader").get(f"/studies/{study}").text
    said = capsys.readouterr().out
    assert f'to {MODEL} needs a segment "GTV*", and the study has "<b>tumour".' in said
    assert 'AE title "NECK", and the study has "RADSCORE"; and StudyDescription "*NECK*"' in said
    assert "to absent fits it, but no version of that is live" in said
    assert f'labelled "{MODEL}" needs no route' in said
    assert "&lt;b&gt;tumour" in page
    assert "<b>" not in page


def test_an_installation_says_where_it_went_and_what_promotion_needs(tmp_path, capsys):
    assert main(["models", "install", str(DEMO_MODEL), f"--data-dir={tmp_path}"]) == 0
    said = capsys.readouterr().out
    assert str(tmp_path) in said
    assert "--override REASON, since it was trained on phantoms" in said


def test_the_first_user_can_be_added_before_the_first_start(tmp_path):
    main(["init", str(file := tmp_path / "site.yaml")])
    assert main(["users", "add", "ada", f"--data-dir={tmp_path / 'mistyped'}"]) == 1
    assert main(["users", "add", "ada", f"--config={file}"]) == 0
