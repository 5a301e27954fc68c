"""Loopback web servers, archives and repositories for tests."""

import base64
import contextlib
import hashlib
import http.server
import io
import select
import socket
import subprocess
import tarfile
import threading

GIT = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "protocol.file.allow=always"]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        site = self.server
        site.requests.append((self.path, dict(self.headers)))
        if site.login and self.headers["Authorization"] != "Basic " + base64.b64encode(site.login.encode()).decode():
            return self.answer(401, b"", {"WWW-Authenticate": 'Basic realm="test"'})
        page = site.pages.get(self.path.partition("?")[0], site.default)
        with contextlib.suppress(ConnectionError):
            page(self) if callable(page) else self.answer(404 if page is None else 200, page or b"")

    do_POST = do_OPTIONS = do_CONNECT = do_GET

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve(tls=None):
    """`pages` maps a path to its bytes, or to a function that is given the handler."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as site:
        site.pages, site.default, site.requests, site.login, site.closing = {}, None, [], "", threading.Event()
        site.url = f"{'https' if tls else 'http'}://127.0.0.1:{site.server_port}"
        if tls:
            site.socket = tls.wrap_socket(site.socket, server_side=True)
        threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()


def certified(folder):
    """A server's TLS context, and the file of the authority that signed it."""
    import ssl

    import trustme

    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(folder / "authority.pem")
    return context, str(folder / "authority.pem")


def tunnel(handler):
    """A proxy's answer to CONNECT, for loopback servers."""
    with socket.create_connection(("127.0.0.1", int(handler.path.rpartition(":")[2]))) as server:
        handler.answer(200, b"")
        other_end = {server: handler.connection, handler.connection: server}
        while True:
            for end in select.select(list(other_end), [], [])[0]:
                data = end.recv(65536)
                if not data:
                    return
                other_end[end].sendall(data)


def never_answer(handler):
    handler.server.closing.wait(60)


def archive(members, compression="gz"):
    """Each member is a file's text, or the fields of its TarInfo. Text that starts with #! is executable."""
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for name, member in members.items() if isinstance(members, dict) else members:
            fields = dict(member) if isinstance(member, dict) else {"text": member}
            data = fields.pop("text", "").encode()
            info = tarfile.TarInfo(name)
            info.size, info.mode, info.mtime = len(data), 0o755 if data.startswith(b"#!") else 0o644, 1_600_000_000
            for field, value in fields.items():
                setattr(info, field, value)
            tar.addfile(info, io.BytesIO(data))
    return buffer.getvalue()


def publish_snapshot(site, version, members):
    name = f"openmpi-{version}.tar.gz"
    data = archive({f"openmpi-{version}/{path}": text for path, text in members.items()})
    site.pages |= {"/nightly/latest_snapshot.txt": f"{version}\n".encode(), f"/nightly/{name}": data}
    for kind in ("md5", "sha1"):
        site.pages[f"/nightly/{kind}sums.txt"] = f"{hashlib.new(kind, data).hexdigest()}  {name}\n".encode()
    return f"{site.url}/nightly"


def git(repository, *words):
    return subprocess.run([*GIT, "-C", repository, *words], check=True, capture_output=True, text=True).stdout.strip()


def commit(repository, files, title="a change"):
    """Make the repository if need be. A file whose text is None is deleted."""
    if not repository.exists():
        repository.mkdir(parents=True)
        git(repository, "init", "-b", "main")
    for name, text in files.items():
        path = repository / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            path.unlink()
        else:
            path.write_text(text)
            path.chmod(0o755 if text.startswith("#!") else 0o644)
    git(repository, "add", "-A")
    git(repository, "commit", "--allow-empty", "-m", title)
    return git(repository, "rev-parse", "HEAD")


def holders(secret, folder):
    """The files below a folder that contain the text."""
    return [path for path in folder.rglob("*") if path.is_file() and secret.encode() in path.read_bytes()]


# Configures, builds and installs like Open MPI, but what it installs leads to the host's own.
STAND_IN_OPEN_MPI = {
    "configure": """#!/bin/sh
for word; do case $word in --prefix=*) prefix=${word#*=};; --fail) echo 'error: no such thing'; exit 1;; esac; done
echo "configure $*" > calls
printf 'all clean check:\\n\\techo "make $@" >> calls\\ninstall:\\n\\t./link %s\\n' "$prefix" > Makefile
""",
    "link": """#!/bin/sh
mkdir -p "$1/bin" "$1/lib"
for tool in mpicc mpicxx mpifort mpirun mpiexec ompi_info; do
    printf '#!/bin/sh\\nexec /usr/bin/%s "$@"\\n' $tool > "$1/bin/$tool"; chmod +x "$1/bin/$tool"
done
cp calls "$1"
""",
}
OPEN_MPI_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}

# An MPI program that ends as its own name says.
STATUS_C = r"""
#include <mpi.h>
#include <string.h>
#include <unistd.h>
int main(int argc, char **argv) {
    const char *name = strrchr(argv[0], '/') + 1;
    MPI_Init(&argc, &argv);
    if (!strcmp(name, "abort")) MPI_Abort(MPI_COMM_WORLD, 3);
    if (!strcmp(name, "slow")) sleep(60);
    MPI_Finalize();
    return !strcmp(name, "absent") ? 77 : !strcmp(name, "bad") || !strcmp(name, "final");
}
"""
