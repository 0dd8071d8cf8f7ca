#!/bin/bash
# Run on a node: packages.sh deb|rpm OLD NEW. Installs Kubernetes as kubeadm's guide does, from repositories that are
# laid out as Kubernetes' own are. Each package holds one link to the real program.
set -euo pipefail
format=$1 old=$2 new=$3
programs=(kubeadm kubelet kubectl)
repository() { echo "/srv/core:/stable:/v${1%.*}/$format"; }

build_deb() { # NAME VERSION TARGET DIRECTORY
  local tree
  tree=$(mktemp -d)
  mkdir -p "$tree/DEBIAN" "$tree/usr/bin" "$4"
  ln -s "$3" "$tree/usr/bin/$1"
  printf 'Package: %s\nVersion: %s-1.1\nArchitecture: all\nMaintainer: lab\nDescription: lab\n' "$1" "$2" \
    >"$tree/DEBIAN/control"
  chmod 755 "$tree"
  dpkg-deb --build "$tree" "$4"
}

build_rpm() {
  printf 'Name: %s\nVersion: %s\nRelease: 150500.1.1\nBuildArch: noarch\nLicense: lab\nSummary: lab\nAutoReq: no\n' \
    "$1" "$2" >/tmp/spec
  printf '%%description\n%%install\nmkdir -p %%{buildroot}/usr/bin\nln -s %s %%{buildroot}/usr/bin/%s\n' \
    "$3" "$1" >>/tmp/spec
  printf '%%files\n/usr/bin/%s\n' "$1" >>/tmp/spec
  rpmbuild -bb --define "_rpmdir $4" --define "__os_install_post %{nil}" /tmp/spec
}

# Each minor version has a key of its own here, so that an upgrade fails unless it refreshes the key.
sign() { # DIRECTORY NAME
  gpg --batch --passphrase '' --quick-generate-key "$2@lab.invalid" ed25519
  gpg --armor --export "$2@lab.invalid" >"$1/Release.key"
  apt-ftparchive release "$1" | gpg --local-user "$2@lab.invalid" --clearsign >"$1/InRelease"
}

for name in "${programs[@]}"; do
  rm "/usr/local/bin/$name"
  for version in "$old" "$new"; do
    "build_$format" "$name" "$version" "/store/release/v$version/bin/linux/amd64/$name" "$(repository "$version")"
  done
  # A later patch release, which neither the upgrade nor the patching may install.
  "build_$format" "$name" "$new"0 /bin/false "$(repository "$new")"
done
for version in 1 2; do "build_$format" patchable $version "/patchable-$version" /srv/system; done

for directory in "$(repository "$old")" "$(repository "$new")" /srv/system; do
  if [[ $format == deb ]]; then (cd "$directory" && apt-ftparchive packages . >Packages); else createrepo_c "$directory"; fi
done

if [[ $format == deb ]]; then
  mkdir -p /etc/apt/{sources.list.d,apt.conf.d,preferences.d} /var/lib/dpkg/{info,updates} /var/log/apt \
    /var/lib/apt/lists/partial /var/cache/apt/archives/partial
  touch /var/lib/dpkg/status
  echo 'APT::Sandbox::User "root";' >/etc/apt/apt.conf.d/sandbox
  echo "deb [trusted=yes] file:/srv/system /" >/etc/apt/sources.list
  sign "$(repository "$old")" old
  sign "$(repository "$new")" new
  gpg --dearmor <"$(repository "$old")/Release.key" >/etc/apt/kubernetes.gpg
  printf 'Types: deb\nURIs: file:%s/\nSuites: /\nSigned-By: /etc/apt/kubernetes.gpg\n' "$(repository "$old")" \
    >/etc/apt/sources.list.d/kubernetes.sources
  apt-get update
  apt-get install --yes "${programs[@]}" patchable=1-1.1
  apt-mark hold "${programs[@]}"
else
  # Ansible chooses the package manager by the distribution.
  printf 'NAME="Rocky Linux"\nID=rocky\nVERSION_ID=9.4\nPLATFORM_ID=platform:el9\n' >/etc/os-release
  echo "Rocky Linux release 9.4 (Blue Onyx)" >/etc/redhat-release
  mkdir -p /etc/dnf/vars /etc/yum.repos.d
  printf '[main]\n' >/etc/dnf/dnf.conf
  echo 9 >/etc/dnf/vars/releasever
  printf '[system]\nname=system\ngpgcheck=0\nbaseurl=file:///srv/system\n' >/etc/yum.repos.d/system.repo
  printf '[kubernetes]\nname=Kubernetes\ngpgcheck=0\nbaseurl=file://%s/\nexclude=%s\n' \
    "$(repository "$old")" "${programs[*]}" \
    >/etc/yum.repos.d/kubernetes.repo
  dnf install --assumeyes --disableexcludes=kubernetes "${programs[@]}" patchable-1
fi
