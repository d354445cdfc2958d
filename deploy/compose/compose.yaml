# INGEST_TOKEN=… ADMIN_TOKEN=… docker compose up --build
name: auditsift
services:
  auditsift:
    image: auditsift
    build: {context: ../.., dockerfile: deploy/Dockerfile}
    command:
      - serve
      - --config=/etc/auditsift/auditsift.yaml
      - --data-dir=/var/lib/auditsift
      - --listen=:8080
      - --nats-listen=:4222
    environment:
      INGEST_TOKEN: ${INGEST_TOKEN:?set it to the token that shippers will send}
      ADMIN_TOKEN: ${ADMIN_TOKEN:?set it to the token for the dashboard and the API}
    # Add --tls-cert and --tls-key before you publish these beyond loopback.
    ports: ["127.0.0.1:8080:8080", "127.0.0.1:4222:4222"]
    volumes:
      - ./auditsift.yaml:/etc/auditsift/auditsift.yaml:ro
      - data:/var/lib/auditsift
      # Large bodies spill here, so it is no tmpfs.
      - /tmp
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    stop_grace_period: 40s
volumes:
  data:
