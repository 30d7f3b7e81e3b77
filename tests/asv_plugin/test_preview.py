"""`asv preview`."""

import socket
import subprocess
import urllib.request

import psutil


def test_the_site_is_served_on_the_loopback_alone(project):
    assert "asv publish" in project.asv("preview", status=1)
    (project.root / ".asv/html").mkdir(parents=True)
    (project.root / ".asv/html/index.html").write_text("the site")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert "--port" in project.asv("preview", "--port", port, status=1)

    command = ["asv", "preview", "--port", str(port)]
    with subprocess.Popen(command, cwd=project.root, env=project.env, stdout=subprocess.PIPE) as it:
        try:
            assert f"http://127.0.0.1:{port}/".encode() in it.stdout.readline()
            listening = [tuple(each.laddr) for each in psutil.Process(it.pid).net_connections()]
            assert listening == [("127.0.0.1", port)]
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            assert opener.open(f"http://127.0.0.1:{port}/").read() == b"the site"
        finally:
            it.terminate()
    assert it.returncode == 0
