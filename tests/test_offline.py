"""A run opens no connection, in Python or in any native library."""

import os
import subprocess
import sys

import pytest
from dicom_maker import ct_slices, save

from wholeheart import InputError, Model


@pytest.fixture
def sockets_opened_by(tool, without_requests, tmp_path, monkeypatch):
    # OpenVINO keeps quiet where it sees these, which would prove nothing.
    for name in ("CI", "TF_BUILD", "JENKINS_URL"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))

    def trace(*arguments):
        log = tmp_path / "calls"
        options = ("-f", "--seccomp-bpf", "-e", "trace=socket,connect,sendto", "-o", log)
        tool("strace", *options, sys.executable, *arguments)
        return [line for line in log.read_text().splitlines() if "AF_INET" in line]

    return trace


def test_the_trace_sees_a_socket(sockets_opened_by):
    assert sockets_opened_by("-c", "import socket; socket.socket()")


def test_segment_opens_none_and_leaves_no_identifier(sockets_opened_by, phantom, tmp_path):
    scan = save(ct_slices(phantom.scan), tmp_path / "scan")
    assert sockets_opened_by("-m", "wholeheart", "segment", scan, "-o", tmp_path / "out") == []
    assert (tmp_path / "out" / "labels.nii.gz").exists()
    assert list((tmp_path / "home").iterdir()) == []


def test_neither_torch_nor_telemetry_is_imported(phantom_file):
    program = (
        "import sys, wholeheart; wholeheart.segment(sys.argv[1]);"
        "print([m for m in sys.modules if m == 'torch' or 'telemetry' in m])"
    )
    printed = subprocess.check_output([sys.executable, "-c", program, phantom_file], text=True)
    assert printed == "[]\n"


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_cuda_without_a_gpu_is_refused_with_telemetry_off(monkeypatch):
    """The CPU build of ONNX Runtime stands in for a GPU build that finds no GPU."""
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")
    monkeypatch.setattr("importlib.metadata.version", lambda name: "1")
    with pytest.raises(InputError, match="No usable CUDA GPU"):
        Model.load(device="cuda")
    assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
    assert Model.load(device="auto").networks.keys() == {"upright", "coarse", "fine"}
