"""A real sshd on loopback, with a Python at the far end that has no packages."""

import os
import pwd
import socket
import subprocess
from pathlib import Path

from .client import wait_for
from .control_plane import free_port, spawn
from .programs import programs


def key_pair(path):
    subprocess.run([programs("openssh") / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path], check=True)
    return Path(f"{path}.pub").read_text()


def ssh_arguments(directory):
    """Without ControlPersist, which would leave a process behind."""
    return f"-F /dev/null -o IdentitiesOnly=yes -o UserKnownHostsFile={directory}/known_hosts"


class Sshd:
    def __init__(self, directory):
        self._directory, self._programs, self._port = directory, programs("openssh"), free_port()

    def __enter__(self):
        directory = self._directory
        (directory / "known_hosts").write_text(f"[127.0.0.1]:{self._port} {key_pair(directory / 'host')}")
        key_pair(directory / "user")
        (directory / "config").write_text(
            f"ListenAddress 127.0.0.1:{self._port}\nHostKey {directory}/host\nAuthorizedKeysFile {directory}/user.pub\n"
            "PidFile none\nStrictModes no\nPasswordAuthentication no\nSubsystem sftp internal-sftp\n"
        )
        command = [*self._privileges(), self._programs / "sshd", "-D", "-e", "-f", directory / "config"]
        self._process = spawn(command, directory / "log")
        wait_for(self._listens, "sshd")
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()

    def _privileges(self):
        """Run by root, sshd wants an account and an empty directory. It gets them in a mount namespace of its own."""
        if os.geteuid():
            return []
        passwd = self._directory / "passwd"
        user = "root:x:0:0::/root:/bin/sh\nsshd:x:65533:65533::/:/bin/false\n"
        passwd.write_text(user)
        empty = "{ test -d /var/empty || { mount -t tmpfs -o mode=755 tmpfs /var && mkdir /var/empty; }; }"
        return ["unshare", "--mount", "sh", "-c", f'mount --bind "$0" /etc/passwd && {empty} && exec "$@"', passwd]

    def _listens(self):
        assert self._process.poll() is None, (self._directory / "log").read_text()
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self._port)) == 0

    def host_variables(self):
        return {
            "ansible_connection": "ssh",
            "ansible_host": "127.0.0.1",
            "ansible_port": self._port,
            "ansible_user": pwd.getpwuid(os.geteuid()).pw_name,
            "ansible_pipelining": True,
            "ansible_remote_tmp": str(self._directory / "remote"),
            "ansible_python_interpreter": str(programs("python=3.9") / "python"),
            "ansible_ssh_executable": str(self._programs / "ssh"),
            "ansible_ssh_private_key_file": str(self._directory / "user"),
            "ansible_ssh_args": ssh_arguments(self._directory),
        }
