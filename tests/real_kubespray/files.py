"""What is on a node's kept disk, without what differs between any two runs."""

import hashlib
import os
import re
import stat

from cryptography import x509

from .cluster import KEPT

# The state of running programs, logs and caches, the test's own key, and what only our upgrade keeps.
_LEFT_OUT = re.compile(
    r"boot\.log|routes|work|root/(dev|proc|run|sys|var/(cache|log|tmp))|root/var/lib/(cni|etcd/member)"
    r"|root/var/lib/containerd/(?!io\.containerd\.content).*"  # Its images are compared.
    r"|root/var/lib/kubelet/(pods|\w+_state)|root/root/\.(ansible\w*|kube/cache)|root/etc/ssh/authorized_keys"
    r"|root/var/backups/(safeupgrade|etcd-.*/.*)|root/tmp/releases/\.safeupgrade-downloaded-\w+"
)
_TIME_IN_A_NAME = re.compile(r"(\d+\.)?20\d\d-\d\d-\d\d[-_@][\d:-]{8}|(?<=kubeadm-kubelet-config)\d+")
_KEY_OR_TOKEN = re.compile(rb"(?s:PRIVATE KEY-----.*)|(client-(certificate|key)-data|[tT]oken): \S+")
_ONLY_FOR_STOCK = b'  - "CreateJob"\n'


def _content(path):
    data = path.read_bytes()
    if data.startswith(b"-----BEGIN CERTIFICATE"):
        certificate = x509.load_pem_x509_certificate(data)
        extensions = [item for item in certificate.extensions if not isinstance(item.value, x509.SubjectKeyIdentifier)]
        return repr((certificate.subject, certificate.issuer, extensions))
    if b"\0" not in data:
        data = _KEY_OR_TOKEN.sub(b"", data).replace(_ONLY_FOR_STOCK, b"")
    return hashlib.sha256(data).hexdigest()


def _entries(directory, top):
    for path in directory.iterdir():
        name, status = str(path.relative_to(top)), path.lstat()
        if _LEFT_OUT.fullmatch(name):
            continue
        content = os.readlink(path) if path.is_symlink() else _content(path) if path.is_file() else ""
        if name != "root/var/backups":  # Only our upgrade makes it on a worker.
            yield (
                _TIME_IN_A_NAME.sub("TIME", name),
                stat.filemode(status.st_mode),
                status.st_uid,
                status.st_gid,
                content,
            )
        if stat.S_ISDIR(status.st_mode):
            yield from _entries(path, top)


def files_on(disks, node):
    """The name, mode, owner, group and content of each file."""
    top = KEPT / disks / node
    return set(_entries(top, top))
