"""Every command works on both stores, and none gives away the database's password."""

import json
import shutil
import subprocess
from urllib.request import ProxyHandler, build_opener

import click

from loopledger.cli.lazy import LazyGroup
from tests.cluster import PASSWORD
from tests.support import BIN, FIXTURES, Shell, jsonl, read_tree, write_tree

FINDINGS = [
    {"id": "F1", "severity": "P0", "title": "Token is logged", "file": "auth.py:9"},
    {"id": "F2", "severity": "P1", "title": "Query has no limit", "file": "db.py:4"},
]
PASS = {"type": "iteration", "iteration": 1, "status": "complete", "dimensions": ["security"]}


def commands(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))
        else:
            yield (*path, name)


class Walk(Shell):
    """Remembers what it ran, and looks at all that was printed."""

    def __init__(self, folder, location):
        super().__init__(folder, location)
        self.ran = set()

    def run(self, *args, **options):
        done = super().run(*args, **options)
        self.saw(args, done.stdout + done.stderr)
        return done

    def saw(self, args, output):
        self.ran |= {args[:1], args[:2]}
        assert PASSWORD not in output, args

    def do(self, line, **options):
        return self.run(*line.split(), **options).stdout

    def spawn(self, *args):
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = [BIN / "loopledger", *args]
        return subprocess.Popen(command, cwd=self.folder, env=self.env, text=True, **pipes)


def review(sh):
    sh.do("start review r --target shop")
    sh.do("append r", stdin=jsonl(PASS | {"findingDetails": FINDINGS}))
    sh.do("check r", code=2)  # There is no repository.
    sh.do("review --executor true", code=2)
    sh.do("pause r")
    sh.do("resume r")
    sh.do("status r --fail-on P0", code=1)
    sh.run("import", FIXTURES / "scanners")
    sh.do("merge r shoplint.sarif --into m")
    sh.do("judge m --dry-run")
    assert "Falsely cited" in sh.do("reviewers")
    first, second, *_ = (finding["id"] for finding in sh.json("findings", "m"))
    sh.do(f"link m {first} {second} --reason same")
    sh.do(f"unlink m {sh.json('findings', 'm')[0]['id']} --reason apart")
    sh.do("rerate r F2 --to P2 --reason rare")
    sh.do("dismiss r F2 --reason constant")
    sh.do("resolve r F1 --reason fixed")
    sh.do("diff r shoplint.sarif")
    sh.do("restart r --reason rewritten")


def other_loops(sh):
    sh.do("start research q --topic caching --question Why?")
    sh.do("start claims c --question Why?")
    sh.do("start task t --requirement Export")
    sh.do("retract t --reason spare")
    write_tree(sh.folder, {"work/score.sh": "echo 'METRIC ms=3'\n"})
    start = "start experiment e --metric ms --minimize --folder work --evaluator"
    sh.run(*start.split(), "sh score.sh")
    sh.do("measure e")
    sh.do("close e")
    sh.do("start review d --target shop --max-iterations 1")
    write_tree(sh.folder, {"answer": jsonl(PASS | {"findingDetails": FINDINGS})})
    executor = f"cat > '{sh.folder}/brief.md'; cat '{sh.folder}/answer'"
    sh.run("drive", "d", "--executor", executor, "--out", "driven")
    assert "shop" in (sh.folder / "brief.md").read_text()


def compat(sh):
    config = {"type": "config", "mode": "review", "sessionId": "s", "reviewTarget": "shop"}
    row = PASS | {"findingDetails": FINDINGS}
    files = {"deep-review-config.json": jsonl(config), "deep-review-state.jsonl": jsonl(config)}
    write_tree(sh.folder / "cart/review", files)
    write_tree(sh.folder, {"row.json": jsonl(row)})
    sh.do("compat append-mode-event --mode review --run-dir cart/review --event-json row.json")
    sh.do("compat reduce-state cart")
    sh.do("compat convergence --spec-folder cart --loop-type review --session-id s")
    packet = "--loop-type review --artifact-dir cart/review"
    sh.do(f"compat verify-iteration {packet} --iteration 1", code=1)  # It has no narrative.
    log = "--state-log cart/review/deep-review-state.jsonl"
    registry = "--registry-path cart/review/deep-review-findings-registry.json"
    assert "FAIL" in sh.do(f"compat review-verdict {log} {registry}")
    shutil.copytree(sh.folder / "cart/review", sh.folder / "fan/review/lineages/a")
    sh.do("compat fanout-merge --loop-type review --artifact-dir fan/review")


def proofs(sh):
    verifier = sh.do("keygen --name example.org/team --out key").strip()
    write_tree(sh.folder, {"checkpoint": sh.do("checkpoint --key key")})
    sh.do(f"verify --checkpoint checkpoint --verifier {verifier}")
    sh.do("redact --text-file - --reason private --sign key", stdin="no limit")
    sh.do("prove 2 --key key")
    other = Shell(sh.folder / "other")
    other.run("start", "review", "theirs", "--target", "shop")
    other.run("export", "theirs", "--key", "../key", "--out", "../in.bundle")
    sh.do(f"import in.bundle --verifier {verifier}")
    sh.do("export m d e theirs --key key --out out.bundle")
    other.run("import", "../out.bundle", "--verifier", verifier)
    assert other.json("status", "d")["verdict"] == "FAIL"


def reading(sh):
    for line in ("runs", "log --json", "schema review", "rebuild --out rebuilt"):
        assert sh.do(line)
    sh.do("audit", code=None)
    sh.do("report --out report")
    sh.do("restore cart/review --out restored")
    sh.do("copy --to copied")


def servers(sh):
    with sh.spawn("serve", "--port", "0") as server:
        try:
            url = server.stdout.readline().split()[1]
            page = build_opener(ProxyHandler({})).open(url, timeout=60).read().decode()
        finally:
            server.terminate()
        assert "shoplint.sarif" in page
        sh.saw(("serve",), page + "".join(server.communicate()))
    client = {"name": "walk", "version": "1"}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}
    call = {"name": "findings", "arguments": {"run": "d"}}
    with sh.spawn("mcp") as server:
        answers = []
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": call},
        ):
            print(json.dumps({"jsonrpc": "2.0"} | message), file=server.stdin, flush=True)
            if "id" in message:
                answers.append(server.stdout.readline())
        assert "Token is logged" in answers[-1]
        sh.saw(("mcp",), "".join((*answers, *server.communicate())))


def test_every_command_works_and_none_shows_the_password(tmp_path, location):
    sh = Walk(tmp_path, location)
    for stretch in (review, other_loops, compat, proofs, reading, servers):
        stretch(sh)
    assert set(commands(LazyGroup(package="loopledger.cli.commands"))) - sh.ran == set()
    assert [name for name, data in read_tree(tmp_path).items() if PASSWORD.encode() in data] == []
