global:
  scrape_interval: 15s
  evaluation_interval: 30s

rule_files:
  - recording.yml
  - alerts.yml

scrape_configs:
  - job_name: lunecut
    authorization:
      credentials_file: /run/secrets/metrics_key
    # Compose's DNS answers a service's name with the address of each of its replicas.
    dns_sd_configs:
      - names: [api]
        type: A
        port: 8000
        refresh_interval: 15s
