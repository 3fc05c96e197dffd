# Three NATS nodes, two workers and a gateway. In this folder:
#
#   (umask 077; echo "TOOLBERTH_KEY=$(openssl rand -base64 32)" > .env)
#   echo "NATS_PASSWORD=p$(openssl rand -hex 24)" >> .env  # NATS needs a letter first
#   docker compose up --build --detach
#   docker compose exec gateway toolberth token create me --role admin
#   docker compose exec gateway toolberth add --help
name: toolberth

x-nats-environment: &nats-environment
  NATS_PASSWORD: ${NATS_PASSWORD:?see the top of compose.yaml}
  CLIENT_ADDRESS: '"0.0.0.0:4222"'
  CLUSTER_ADDRESS: '"0.0.0.0:6222"'
  STORE_DIR: '"/data"'
  ROUTES: >-
    ["nats://route:${NATS_PASSWORD}@nats1:6222",
    "nats://route:${NATS_PASSWORD}@nats2:6222",
    "nats://route:${NATS_PASSWORD}@nats3:6222"]

x-nats: &nats
  image: nats:2.15-alpine
  command: [--config, /etc/nats/node.conf]
  restart: unless-stopped

x-toolberth: &toolberth
  build: {context: ../.., dockerfile: examples/deploy/Dockerfile}
  init: true
  restart: unless-stopped
  stop_grace_period: 50s
  depends_on: [nats1, nats2, nats3]
  environment:
    NATS_URL: nats://nats1:4222,nats://nats2:4222,nats://nats3:4222
    NATS_USER: toolberth
    NATS_PASSWORD: ${NATS_PASSWORD}
    TOOLBERTH_KEY: ${TOOLBERTH_KEY:?see the top of compose.yaml}

services:
  nats1:
    <<: *nats
    environment: {<<: *nats-environment, NODE_NAME: nats1}
    volumes: [./nats.conf:/etc/nats/node.conf:ro, nats1:/data]
  nats2:
    <<: *nats
    environment: {<<: *nats-environment, NODE_NAME: nats2}
    volumes: [./nats.conf:/etc/nats/node.conf:ro, nats2:/data]
  nats3:
    <<: *nats
    environment: {<<: *nats-environment, NODE_NAME: nats3}
    volumes: [./nats.conf:/etc/nats/node.conf:ro, nats3:/data]

  worker:
    <<: *toolberth
    command: [worker, --replicas, "3", --listen, "0.0.0.0:8722"]
    deploy: {replicas: 2}

  gateway:
    <<: *toolberth
    command: [gateway, --replicas, "3", --listen, "0.0.0.0:8722"]
    ports: ["127.0.0.1:8722:8722"]

volumes:
  nats1:
  nats2:
  nats3:
