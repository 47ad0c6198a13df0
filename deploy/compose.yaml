# Two SSIs and two renderers behind HAProxy. docs/fleet.md says how to use it.

x-artour: &artour
  image: artour
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  secrets: [render-key]
  cap_drop: [ALL]

x-ssi: &ssi
  <<: *artour
  networks: [default]
  stop_grace_period: 30s
  ulimits: {nofile: 65536}
  healthcheck:
    test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7443"]

services:
  balancer:
    image: haproxy:3.2
    restart: unless-stopped
    ports: ["7443:7443"]
    networks: [default, rendering]
    volumes: ["./haproxy.cfg:/usr/local/etc/haproxy/haproxy.cfg:ro"]
    environment:
      SSI_0: ssi-0:7443
      SSI_1: ssi-1:7443
      RENDERERS: renderer:7444
      RENDER_LISTEN: :7444
    sysctls:
      # The host needs the module tcp_bbr, and bbr in net.ipv4.tcp_allowed_congestion_control.
      net.ipv4.tcp_congestion_control: ${CONGESTION_CONTROL:-bbr}
    ulimits: {nofile: 65536}
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7445"]

  ssi-0:
    <<: *ssi
    command: artour ssi --server-name ssi-0 --render-at balancer:7444 --render-key /run/secrets/render-key
    volumes: ["ssi-0:/data"]

  ssi-1:
    <<: *ssi
    command: artour ssi --server-name ssi-1 --render-at balancer:7444 --render-key /run/secrets/render-key
    volumes: ["ssi-1:/data"]

  renderer:
    <<: *artour
    command: artour renderer --listen 0.0.0.0:7444 --key /run/secrets/render-key
    deploy: {replicas: 2}
    networks: [rendering]
    read_only: true
    tmpfs: [/tmp]
    shm_size: 1g
    # Chromium's sandbox needs user namespaces, which the default profile forbids.
    security_opt: ["seccomp=unconfined"]
    healthcheck:
      test: [CMD, bash, -c, ": </dev/tcp/127.0.0.1/7444"]

networks:
  rendering: {internal: true}

volumes:
  ssi-0:
  ssi-1:

secrets:
  render-key: {file: ./render.pem}
