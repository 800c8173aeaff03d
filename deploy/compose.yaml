# Two nodes on PostgreSQL, behind nginx at http://localhost:8080/tocsin. See docs/deployment.md.
name: tocsin

x-node: &node
  build: {context: .., dockerfile: deploy/Dockerfile}
  init: true
  restart: unless-stopped
  stop_grace_period: 3615s
  depends_on:
    db: {condition: service_healthy}
  environment:
    TOCSIN_DB: postgresql://tocsin:${POSTGRES_PASSWORD:?choose a password for the database}@db/tocsin
    TOCSIN_ADMIN_TOKEN: ${TOCSIN_ADMIN_TOKEN:?choose an admin token}
    TOCSIN_PUBLIC_URL: ${TOCSIN_PUBLIC_URL:-http://localhost:8080/tocsin}
    TOCSIN_STORAGE_URL: /shared
    TOCSIN_LOG_FORMAT: json
    FORWARDED_ALLOW_IPS: "*"  # The nodes publish no port, so requests come through the proxy.
  volumes:
    - ${PROJECT:?give the absolute path of your project}:/project
    - shared:/shared

services:
  node1: *node
  node2: *node

  proxy:
    image: nginx:stable
    restart: unless-stopped
    depends_on: [node1, node2]
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./nginx.conf:/etc/nginx/conf.d/default.conf:ro"]

  db:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: tocsin
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for the database}
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, tocsin]
      interval: 2s
      retries: 30
    volumes: ["db:/var/lib/postgresql/data"]

volumes:
  db:
  shared:
