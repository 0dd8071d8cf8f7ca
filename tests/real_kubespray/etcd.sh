#!/bin/sh
# Stands in for etcd 3.6 in the version alone, so that kubespray takes its step to 3.6 over real members.
if [ "$1" = --version ]; then
  echo "etcd Version: 3.6.10"
  exit 0
fi
exec /store/kubespray/etcd "$@"
