# Two probes on one host. The first takes over from the probe that was installed by hand.
gridtally_probes:
  vars:
    ansible_connection: local
    gridtally_probe_wheel: "{{ lookup('fileglob', '/root/gridtally/probes/dist/*.whl') }}"
  hosts:
    slurm:
      gridtally_probe_secrets: {token: "{{ lookup('file', '/root/token') }}"}
      gridtally_probe_settings:
        site: north
        cluster: hill
        poll_seconds: 5
        slurm: {backfill_days: 1, settle_seconds: 5, overlap_seconds: 5, running_seconds: 10}
        server: {address: "127.0.0.1:7443", token_file: /etc/gridtally/token}
    htcondor:
      gridtally_probe_name: gridtally-condor
      gridtally_probe_user: gridtally-condor
      gridtally_probe_settings_file: /etc/gridtally/condor.yaml
      gridtally_probe_secrets: {condor.token: "{{ lookup('file', '/root/token') }}"}
      gridtally_probe_settings:
        site: north
        cluster: books
        poll_seconds: 5
        htcondor: {queue_seconds: 10, remove_per_job_files: true}
        server: {address: "127.0.0.1:7443", token_file: /etc/gridtally/condor.token}
