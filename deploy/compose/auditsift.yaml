auth:
  credentials:
    - {name: shippers, role: ingest, clusters: ["*"], tokenEnv: INGEST_TOKEN}
    - {name: admin, role: write, tokenEnv: ADMIN_TOKEN}
