---
galaxy_info:
  role_name: gridtally_probe
  namespace: gridtally
  author: The Gridtally project
  description: Installs the Gridtally probe beside Slurm or HTCondor
  license: Apache-2.0
  min_ansible_version: "2.15"
dependencies: []
