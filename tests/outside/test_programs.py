"""curl, wget, pip and git over HTTPS through the proxy, set up as docs/setup.md says."""

import gzip
import hashlib
import io
import os
import random
import subprocess
import sys
import zipfile

import pytest

from tests.support.programs import need

DATA = random.Random(1).randbytes(1_500_000)
ARCHIVE = gzip.compress(b"charts" * 1000)
MISLABELLED = {"Content-Type": "application/x-tar", "Content-Encoding": "gzip"}


@pytest.fixture
def run(csi, tmp_path):
    """Runs a program that knows of the proxy and its authority, and nothing of this machine's settings."""
    (authority := tmp_path / "ca.pem").write_text(csi.ca_pem())
    (tmp_path / ".wgetrc").write_text(f"ca_certificate = {authority}\ntries = 1\n")
    environment = {
        **dict.fromkeys(("CURL_CA_BUNDLE", "PIP_CERT", "GIT_SSL_CAINFO"), str(authority)),
        **dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{csi.port}"),
        **dict.fromkeys(("PIP_CONFIG_FILE", "GIT_CONFIG_SYSTEM"), os.devnull),
        "HOME": str(tmp_path),
        "PATH": os.environ["PATH"],
    }

    def running(program, *words, status=0):
        command = [need(program, program), *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, timeout=120)
        assert done.returncode == status, done.stderr.decode()
        return done.stdout

    return running


@pytest.mark.parametrize("version", ["--http2", "--http1.1", "--http1.0"])
def test_curl_uploads_follows_and_downloads(run, origin, tmp_path, version):
    def curl(*words):
        return run("curl", "-sSf", version, *words)

    (tmp_path / "data").write_bytes(DATA)
    origin.serve("/echo", lambda asked: (200, {}, iter([asked.body])))
    assert curl("-T", "data", origin.url("/echo")) == DATA and len(origin.asked) == 1
    origin.serve("/a.tar.gz", ARCHIVE, MISLABELLED)
    assert curl("-L", origin.serve("/latest", b"", {"Location": "/a.tar.gz"}, 302)) == ARCHIVE
    assert curl("--compressed", origin.url("/a.tar.gz")) == gzip.decompress(ARCHIVE)
    assert curl(origin.serve("/nothing", b"", {"Content-Length": 5}, 204)) == b""


@pytest.mark.parametrize(("version", "status"), [("--http2", 92), ("--http1.1", 18)])
def test_curl_is_told_of_a_download_that_broke_off(run, origin, version, status):
    head = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nffffff\r\n"
    url = origin.serve("/", lambda asked: asked.handler.wfile.write(head + DATA * 5) and None)
    run("curl", "-sS", version, url, status=status)


def test_wget_mirrors_a_site_and_resumes_from_the_cache_offline(run, csi, origin, tmp_path):
    origin.serve("/", "<a href=data.bin>Data</a> <a href=a.tar.gz>Archive</a>")
    origin.serve("/a.tar.gz", ARCHIVE, MISLABELLED)
    url = origin.serve("/data.bin", DATA, {"Cache-Control": "max-age=600"})
    run("wget", "--recursive", "--no-host-directories", origin.url())
    assert [(tmp_path / name).read_bytes() for name in ("data.bin", "a.tar.gz")] == [DATA, ARCHIVE]
    (tmp_path / "data.bin").write_bytes(bytes(1000))
    csi.cut()
    run("wget", "--continue", url)
    assert (tmp_path / "data.bin").read_bytes() == bytes(1000) + DATA[1000:]


def test_pip_installs_from_an_index_and_again_offline(run, csi, origin, tmp_path):
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as files:
        files.writestr("tides.py", "HIGH = 6\n")
        files.writestr("tides-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: tides\nVersion: 1.0\n")
        files.writestr("tides-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr("tides-1.0.dist-info/RECORD", "")
    url = origin.serve("/tides-1.0-py3-none-any.whl", wheel.getvalue(), {"Content-Type": "application/zip"})
    digest = hashlib.sha256(wheel.getvalue()).hexdigest()
    origin.serve("/simple/tides/", f'<!doctype html><a href="{url}#sha256={digest}">tides</a>')
    install = "-m", "pip", "install", "--no-cache-dir", "--disable-pip-version-check", "--retries=0"
    for target in ("online", "offline"):
        run(sys.executable, *install, "--index-url", origin.url("/simple"), "--target", target, "tides")
        assert (tmp_path / target / "tides.py").read_text() == "HIGH = 6\n"
        csi.cut()


def test_git_pushes_clones_and_pulls(run, origin, tmp_path):
    def backend(asked):
        about = {
            "GIT_PROJECT_ROOT": str(tmp_path),
            "GIT_HTTP_EXPORT_ALL": "1",
            "REMOTE_USER": "tests",
            "REQUEST_METHOD": asked.method,
            "PATH_INFO": asked.path,
            "QUERY_STRING": asked.target.partition("?")[2],
            "CONTENT_TYPE": asked.headers["Content-Type"] or "",
            **{f"HTTP_{name.upper().replace('-', '_')}": value for name, value in asked.headers.items()},
        }
        if not asked.headers["Authorization"]:
            return 401, {"WWW-Authenticate": 'Basic realm="git"'}, b""
        output = subprocess.check_output([need("git", "git"), "http-backend"], input=asked.body, env=about)
        head, _, body = output.partition(b"\r\n\r\n")
        return 200, [line.split(": ", 1) for line in head.decode().split("\r\n")], iter([body])

    def publish(data):
        (tmp_path / "mine" / "chart").write_bytes(data)
        run("git", "-C", "mine", "add", "chart")
        run(
            "git",
            "-C",
            "mine",
            "-c",
            "user.name=tests",
            "-c",
            "user.email=tests@site.test",
            "commit",
            "-m",
            "Chart",
        )
        run("git", "-C", "mine", "push", url, "main")

    origin.fallback, url = backend, origin.url("/shared", "tests:word@site.test")
    run("git", "init", "--bare", "--initial-branch=main", "shared")
    run("git", "init", "--initial-branch=main", "mine")
    publish(DATA)
    assert any(asked.headers["Transfer-Encoding"] for asked in origin.asked)
    run("git", "clone", url, "theirs")
    assert (tmp_path / "theirs" / "chart").read_bytes() == DATA
    publish(b"newer")
    run("git", "-C", "theirs", "pull")
    assert (tmp_path / "theirs" / "chart").read_bytes() == b"newer"
