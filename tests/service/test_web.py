"""A real twistd, asked over HTTP."""

import json
import re
import socket
import stat
from collections import Counter
from contextlib import ExitStack, suppress

import pytest
from prometheus_client.parser import text_string_to_metric_families

from tests.docs.pages import quoted, rows
from tests.service.processes import TWISTD, Project, Shop, wait_until
from tests.support.processes import run_twscrape
from twscrape.exceptions import ConfigurationError
from twscrape.service.web.access import TOKEN_VARIABLE, is_loopback, load_token
from twscrape.service.web.server import MAX_BODY, MAX_CONNECTIONS, _described

pytestmark = pytest.mark.once

FEED = {"FEEDS": {"shop.jl": {"format": "jl"}}}
SCHEDULE = {
    "idle": {"spider": "shop", "arguments": {"api_key": "hunter2"}, "settings": {"MYSQL_PASSWORD": "hunter2"}},
    "first": {"spider": "shop", "arguments": {"aisle": "a"}, "strict": True, "settings": FEED},
    "second": {"spider": "shop", "arguments": {"aisle": "b"}, "settings": FEED},
    "endless": {"cron": "0 0 29 2 *", "settings": {"JOBDIR": "job"}},
    "hung": {"settings": {"SERVICE_STALL_SECONDS": 0.5, "SHUTDOWN_TIMEOUT": 0.2, "WAIT_WARNING_SECONDS": 0.6}},
}
DATA = ["/status.json", "/metrics", "/healthz", "/spiders/idle/runs.json"]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Shop() as shop:
        project = Project(tmp_path_factory.mktemp("service"), shop)
        project.shop = shop
        try:
            yield project.twistd("--web=0", SERVICE_SCHEDULE=SCHEDULE, RUN_HISTORY="runs.db")
        finally:
            project.kill()


def metrics_of(project):
    families = list(text_string_to_metric_families(project.ask("/metrics").text))
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_a_broken_shop_is_explained_and_its_failed_pages_are_retried(service):
    shop = service.shop
    shop.faults = {"a1": (500, {}, "down"), "a2": '{"error": "at http://u:hunter2@h/"}', "b1": (500, {}, "down")}
    run = service.run("first")
    assert (run["outcome"], run["items"], run["problems"]) == ("failed", 8, ["--strict, and there were errors"])
    assert service.run("second")["outcome"] == "good"
    assert "#error] [first] first ended (finished)" in service.log and "#info] [second] second ended" in service.log

    full = service.read(f"/spiders/first/runs/{run['id']}.json")
    assert sorted((page["url"], page["reason"]) for page in full["failed"]) == [
        (shop.url("/product?a1"), "status 500"),
        (shop.url("/product?a2"), "ValueError in the spider"),
    ]
    assert "hunter2" not in json.dumps(full) and full["ledger"]["requests"]["failed"] == 2
    metrics = metrics_of(service)
    assert metrics["twscrape_last_run_success", "first"] == 0 and metrics["twscrape_last_run_success", "second"] == 1

    shop.faults, asked = {}, len(shop.paths)
    assert service.run("first", "retry")["outcome"] == "retry"
    assert sorted(shop.paths[asked:]) == ["/product?a1", "/product?a2"]
    skus = Counter(json.loads(line)["sku"] for line in (service.folder / "shop.jl").read_text().splitlines())
    assert skus == Counter([f"{aisle}{n}" for aisle in "ab" for n in range(10)]) - Counter(["b1"])
    pasts = [service.read(f"/spiders/{name}/runs.json") for name in ("first", "second")]
    assert [([run["outcome"] for run in past["runs"]], past["pages_to_retry"]) for past in pasts] == [
        (["retry", "failed"], 0),
        (["good"], 1),
    ]
    refusal = service.control("first", "retry")
    assert (refusal.status, json.loads(refusal.text)) == (409, {"error": "It has no failed pages"})
    metrics = metrics_of(service)
    assert [metrics["twscrape_pages_total", end, "first"] for end in ("answered", "failed")] == [11, 2]
    assert metrics["twscrape_items_total", "scraped", "first"] == 10
    for name in ("first", "second"):  # An error and an ordinary line are laid out alike.
        assert re.search(rf"{name} ended \(finished\)\n\t {{4}}Pages: .*\n\t {{6}}1 failed at ", service.log)


def test_a_retry_has_no_change_in_items_and_needs_a_page_that_it_can_fetch(project, shop):
    project.twistd("--web=0", SERVICE_SCHEDULE={"shop": {}}, RUN_HISTORY="runs.db")
    shop.faults = {"a1": (500, {}, "down")}
    project.run("shop")
    whole = (file := project.folder / "failed-pages.jsonl").read_text()
    file.write_text(json.dumps({key: value for key, value in json.loads(whole).items() if key != "request"}))
    refusal = project.control("shop", "retry")
    assert (refusal.status, json.loads(refusal.text)) == (409, {"error": "Only a new run can fetch its failed pages"})
    file.write_text(whole)
    shop.faults = {}
    project.run("shop", "retry")
    rows = run_twscrape("runs", f"-sRUN_HISTORY={project.folder / 'runs.db'}").stdout.splitlines()
    assert rows[2].split()[4:-2] == ["retry", "1", "0", "0"]


def test_a_run_that_was_asked_for_during_a_pause_can_be_paused(project):
    project.twistd("--web=0", SERVICE_SCHEDULE={"endless": {}})
    assert [project.control("endless", name).status for name in ("pause", "pause", "run")] == [200, 409, 200]
    wait_until(lambda: project.status("endless")["state"] == "running")
    assert json.loads(project.control("endless", "pause").text)["state"] == "paused"


def test_pause_resume_and_stop_reach_the_site_and_a_job_goes_on(service):
    def fetched():
        return service.shop.count("/endless")

    service.control("endless", "run")
    wait_until(lambda: fetched() > 2)
    wait_until(lambda: "the 0.05 s delay" in str(service.status("endless")["live"]["held_back_by"]))
    assert service.control("endless", "run").status == 409
    assert json.loads(service.control("endless", "pause").text)["state"] == "paused"
    wait_until(lambda: service.status("endless")["live"]["downloading"] == 0)
    at_rest = fetched()
    service.run("idle")
    assert fetched() == at_rest and service.status("endless")["live"]["queued"] == at_rest + 1
    service.control("endless", "resume")
    wait_until(lambda: fetched() > at_rest)
    assert service.run("endless", "stop")["outcome"] == "stopped"

    before = fetched()
    service.control("endless", "run")
    wait_until(lambda: fetched() > before)
    assert service.run("endless", "stop")["items"] == fetched()
    paths = [path for path in service.shop.paths if path.startswith("/endless")]
    assert len(set(paths)) == len(paths) == metrics_of(service)["twscrape_pages_total", "answered", "endless"]


def test_a_stalled_crawl_is_unhealthy_and_can_be_stopped(service):
    assert service.ask("/healthz").text == "ok\n"
    service.control("hung", "run")
    assert wait_until(lambda: (found := service.ask("/healthz")).status == 503 and found.text) == "hung has stalled\n"
    assert wait_until(lambda: service.status("hung")["live"]["waiting_for"]).startswith("Hung.parse")
    assert "Gave up waiting" in service.run("hung", "stop")["problems"][0]
    assert service.ask("/healthz").status == 200


def test_the_metrics_parse_whatever_a_field_is_called_and_the_manual_lists_them(service, monkeypatch):
    monkeypatch.setattr(service.shop, "fields", {'odd "\\\n\ud800': 1})
    service.run("idle")
    assert metrics_of(service)["twscrape_last_run_field_fill_ratio", 'odd "\\\n\\ud800', "idle"] == 1
    served = {name for name, *_ in metrics_of(service) if name.startswith("twscrape")}
    assert served == {name for names, *_ in rows("docs/service.md", "Metric") for name in quoted(names)}


def test_no_secret_is_in_the_log_or_on_the_page(service):
    service.run("idle")
    assert stat.S_IMODE((service.folder / ".twscrape-token").stat().st_mode) == 0o600
    shown = service.log + "".join(service.ask(path).text for path in ["/", *DATA])
    assert "api_key=***" in shown and service.token not in shown and "hunter2" not in shown


@pytest.mark.parametrize("control", ["run", "pause", "resume", "stop", "retry"])
def test_a_control_needs_the_token_and_a_post(service, control):
    path, before = f"/spiders/idle/{control}", service.status("idle")
    assert [service.ask(path, "POST", token).status for token in (None, "wrong", service.token[:-1], "é")] == [401] * 4
    assert service.ask(f"{path}?token={service.token}", "POST").status == 401
    assert service.ask(path, "GET", service.token).status == 405
    assert service.ask(path, "POST", service.token, Origin="http://other.test").status == 403
    assert service.status("idle") == before


@pytest.mark.parametrize(
    ("headers", "without_token", "with_token"),
    [
        ({"Host": "localhost:1"}, 200, 200),
        ({"Host": "[::1]"}, 200, 200),
        ({"Host": "other.test"}, 401, 200),
        ({"Host": "localhost.other.test"}, 401, 200),
        ({"Host": "127.0.0.1.other.test:80"}, 401, 200),
        ({"X-Forwarded-For": "192.0.2.1"}, 401, 200),
        ({"Origin": "http://127.0.0.1:1"}, 403, 403),
        ({"Origin": "null"}, 403, 403),
        ({"Sec-Fetch-Site": "same-site"}, 403, 403),
    ],
)
def test_reading_is_free_only_from_this_machine_by_its_own_name(service, headers, without_token, with_token):
    assert {service.ask(path, **headers).status for path in DATA} == {without_token}
    assert {service.ask(path, token=service.token, **headers).status for path in DATA} == {with_token}


@pytest.mark.parametrize("path", ["/x", "/../routes.py", "/%ff", "/spiders/x/runs.json", "/spiders/idle/runs/1.json"])
def test_an_unknown_path_is_not_found(service, path):
    assert service.ask(path).status == 404


def test_bodies_and_connections_are_limited(service):
    assert service.ask("/healthz", body=b"x" * MAX_BODY).status == 200
    with pytest.raises(ConnectionError):
        service.ask("/healthz", body=b"x" * (MAX_BODY + 1))
    with ExitStack() as held:
        for _ in range(MAX_CONNECTIONS + 1):
            last = held.enter_context(socket.create_connection(("127.0.0.1", service.port), timeout=60))
        assert last.recv(1) == b""

    def has_room():
        with suppress(ConnectionError):
            return service.ask("/healthz").status == 200

    wait_until(has_room)
    assert "Traceback" not in service.log.rpartition("ended (")[2]


def test_a_port_that_is_taken_gets_a_plain_message(service, project):
    assert project.twistd(f"--web={service.port}", "shop", has_page=False).wait() == 1
    assert f"Cannot serve the page at {service.port}: " in project.log and "already in use" in project.log
    assert "Traceback" not in project.log


def test_off_loopback_reading_needs_the_token_too(project):
    """A socket file stands for any other interface, since tests keep to this machine."""
    token = "a-token-from-the-environment"
    project.twistd("--web=unix:page.socket", "shop", env={TOKEN_VARIABLE: token})

    def status(header):
        with socket.socket(socket.AF_UNIX) as client, pytest.MonkeyPatch.context() as patch:
            patch.chdir(project.folder)
            client.connect("page.socket")
            client.sendall(f"GET /status.json HTTP/1.0\r\nHost: localhost\r\n{header}\r\n".encode())
            return int(client.recv(12).split()[1])

    assert [status(""), status(f"Authorization: Bearer {token}\r\n")] == [401, 200]
    assert not (project.folder / ".twscrape-token").exists()


def test_only_an_address_that_says_so_leaves_loopback():
    assert [_described(each) for each in ("80", "localhost:80", "10.0.0.5:80", "[::1]:80", "tcp:80")] == [
        "tcp:80:interface=127.0.0.1",
        "tcp:80:interface=127.0.0.1",
        "tcp:80:interface=10.0.0.5",
        r"tcp:80:interface=\:\:1",
        "tcp:80",
    ]
    assert [is_loopback(host) for host in ("127.0.0.1", "::1", "0.0.0.0", "::", "10.0.0.5")] == [True] * 2 + [False] * 3
    for mistake in ("books", "70000"):
        with pytest.raises(ConfigurationError, match="--web takes a port"):
            _described(mistake)


def test_a_token_file_that_anyone_can_read_gets_a_warning(tmp_path, caplog):
    token = load_token(file := tmp_path / "token")
    assert caplog.text == ""
    file.chmod(0o644)
    assert load_token(file) == token
    assert "chmod 600" in caplog.text and token.text not in caplog.text


def test_a_token_file_as_an_editor_saves_it(tmp_path):
    (file := tmp_path / "token").write_bytes(b"\xef\xbb\xbf0123456789abcdef \r\n")
    assert load_token(file).text == "0123456789abcdef"
    for weak in ("", "short"):
        file.write_text(weak)
        with pytest.raises(ConfigurationError, match="must be 16 to 512"):
            load_token(file)


@pytest.mark.parametrize("reactor", ["asyncio", "default"])
def test_each_log_line_names_its_own_spider(project, shop, reactor):
    schedule = {aisle: {"spider": "shop", "every": "1h", "arguments": {"aisle": aisle}} for aisle in "ab"}
    schedule["b"]["settings"] = {"LOG_LEVEL": "DEBUG"}
    shop.faults = {"a3": (500, {}, ""), "b3": '{"error": 1}'}
    shop.is_open.clear()
    project.start(*TWISTD, f"--reactor={reactor}", "twscrape", has_page=False, SERVICE_SCHEDULE=schedule)
    wait_until(lambda: shop.count("/product?a") and shop.count("/product?b"))
    shop.is_open.set()
    log = wait_until(lambda: project.log.count("Next run at") == 2 and project.log)
    records = re.findall(r"^\S+ \[(\S+)#(\w+)\] (.*)", log[log.index("Overridden") :], re.M)
    assert len(records) > 50 and [each for each in records if not each[2].startswith(("[a] ", "[b] "))] == []
    pairs = re.findall(r"\] \[(\w)\] .*/product\?(\w)", log)
    assert len(pairs) > 20 and set(pairs) == {("a", "a"), ("b", "b")}
    assert {text[:3] for _, level, text in records if level == "debug"} == {"[b]"}


def test_a_call_that_blocks_the_reactor_is_interrupted(project):
    schedule = {
        "timed": {"spider": "blocking", "timeout": 1},
        "frozen": {"spider": "blocking", "settings": {"SERVICE_STALL_SECONDS": 1}},
        "shop": {},
    }
    project.twistd("--web=0", SERVICE_SCHEDULE=schedule)
    assert [project.run(name)["outcome"] for name in schedule] == ["failed", "failed", "good"]
    assert project.log.count("Interrupted: Blocking.parse was blocking the reactor") == 2


def test_a_restart_remembers_the_last_run_and_the_token(project):
    options = {"SERVICE_SCHEDULE": {"shop": {}}, "RUN_HISTORY": "runs.db"}
    run, token = project.twistd("--web=0", **options).run("shop"), project.token
    project.stop()
    assert project.twistd("--web=0", **options).status("shop")["last_run"]["id"] == run["id"]
    assert metrics_of(project)["twscrape_last_success_timestamp_seconds", "shop"] == pytest.approx(run["ended"], abs=60)
    assert project.token == token
