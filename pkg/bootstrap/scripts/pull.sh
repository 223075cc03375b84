# shellcheck shell=bash
# Takes the runtime's socket and the images. They are pulled by a unit of their own, so the join neither waits nor fails.
start_pulls() {
  systemd-run --quiet --no-block --collect --unit karpenter-pull --property EnvironmentFile=-/etc/karpenter/proxy.env \
    /bin/bash "$0" pull "$@" || warn "could not start pulling images"
}

# Calls the CRI's PullImage, as the kubelet does, so that the same mirrors apply. Many images have no crictl, and ctr
# bypasses the CRI.
pull_image() {
  local size=${#2} prefix answer
  # The length of the gRPC message, then the tag and length of its ImageSpec, and those of the name within that.
  printf -v prefix '\\x%02x' 0 0 0 $(((size + 6) / 256)) $(((size + 6) % 256)) \
    10 $(((size + 3) % 128 + 128)) $(((size + 3) / 128)) 10 $((size % 128 + 128)) $((size / 128))
  answer=$(printf %b%s "$prefix" "$2" | curl -sS --noproxy '*' --unix-socket "$1" --http2-prior-knowledge -o /dev/null -D - \
    -H 'content-type: application/grpc' -H 'te: trailers' --data-binary @- http://localhost/runtime.v1.ImageService/PullImage 2>&1)
  if [[ $answer != *'grpc-status: 0'* ]]; then
    warn "could not pull $2: $(grep -E '^(grpc-message|curl):' <<<"$answer")"
    return 1
  fi
  say "pulled $2"
}

pull_images() {
  local _ image
  # The join has installed all its packages by now, and must not resume this install.
  have curl || state=/run install_packages curl
  # k3s and RKE2 start containerd only once they have reached their server.
  for _ in {1..6000}; do
    [[ ! -S $1 ]] || break
    sleep 0.1
  done
  for image in "${@:2}"; do
    # More at once would take the bandwidth from the network plugin's images, which the node needs to become Ready.
    while (($(jobs -pr | wc -l) >= 3)); do wait -n || true; done
    retry pull_image "$1" "$image" &
  done
  wait
}

if [[ ${1:-} == pull ]]; then
  pull_images "${@:2}"
  exit
fi
