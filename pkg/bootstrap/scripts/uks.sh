# shellcheck shell=bash
# Takes the bootstrap kubeconfig, which is removed once the kubelet has a key of its own.
start_kubelet() {
  say "waiting for the kubelet's own certificate"
  local _
  systemctl restart kubelet
  for _ in {1..6000}; do
    if has_identity; then
      rm "$1"
      return
    fi
    sleep 0.1
  done
  kubelet_failed "the kubelet got no certificate; check that the API server is reachable and that its signing request is approved"
}
