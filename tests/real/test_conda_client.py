"""conda's settings for TLS, with the real py-rattler."""

import ssl
import subprocess
import sys

import pytest
from support.index import serving
from support.machine import write

INSTALL = "cudaup.resolve(arch='90', toolkit='12.9', consumers='nvcc', install=True)"


@pytest.fixture
def server(offline, index):
    with serving(index) as running:
        offline.set(CUDAUP_PACKAGES="", CUDAUP_CONDA_CHANNEL=f"{running.url}/conda-forge")
        (offline.root / "tmp").mkdir()
        yield running


def test_condas_certificates_are_trusted_and_stay_out_of_the_environment(offline, server):
    key, certificate = offline.root / "key.pem", offline.root / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mirror"
    request += " -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    command = [*request.split(), "-keyout", key, "-out", certificate]
    subprocess.run(command, check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    server.get_request = lambda: _secured(context, *server.socket.accept())
    offline.set(CUDAUP_CONDA_CHANNEL=f"https://127.0.0.1:{server.server_port}/conda-forge")
    program = f"import cudaup, os; {INSTALL}; print(os.environ.get('SSL_CERT_FILE'))"

    assert "InstallError" in offline.spawn("-c", program, program=[sys.executable]).stderr
    write(offline.root / "home/.condarc", f"ssl_verify: {certificate}\n")
    result = offline.spawn("-c", program, program=[sys.executable])
    assert (result.returncode, result.stdout) == (0, "None\n"), result.stderr


def _secured(context, connection, address):
    return context.wrap_socket(connection, server_side=True), address
