# One host with a server and two workers, and `monitoring: {listen: 9464}` in its settings.
global:
  scrape_interval: 30s
  evaluation_interval: 30s

rule_files:
  - gridtally.rules.yml

scrape_configs:
  # The rules take each job whose name starts with "gridtally" as one installation.
  - job_name: gridtally
    static_configs:
      - targets: ["127.0.0.1:9464", "127.0.0.1:9465", "127.0.0.1:9466"]
