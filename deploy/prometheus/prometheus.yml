global:
  scrape_interval: 5s
  evaluation_interval: 15s

rule_files: [rules.yml]

scrape_configs:
  - job_name: hdenet
    # A service without a key ignores the header.
    authorization:
      credentials_file: /tmp/hdenet-api-key
    static_configs:
      - targets: ["hdenet:8000"]
