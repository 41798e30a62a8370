# A small Slurm cluster. north-2026-03.sacct has a month of its jobs, and grants.csv more grants.
site: north
timezone: Europe/Paris
currency: EUR
ceiling: 125

categories:
  CPU: {unit: h.cpu, prices: [{per_hour: 0.012}]}
  GPU: {unit: h.gpu, prices: [{per_hour: 0.45}]}

hardware:
  plain: {cores: 40, cpus_per_core: 2}
  four-gpus: {cores: 40, cpus_per_core: 2, gpus: 4}

rules:
  - name: gpu
    match: {partition: gpu}
    hardware: four-gpus
    whole_nodes: multi_node
    gpus_follow_cores: true
    charge: {GPU: {gpus: 1}}
  - name: cpu
    match: {partition: cpu}
    hardware: plain
    whole_nodes: multi_node
    charge: {CPU: {cores: 1}}

projects:
  astro: {number: "1", members: [ann, bo], leaders: [ann]}
  bio: {number: "2", members: [bo, cy], leaders: [cy]}

grants:
  - {id: astro-gpu-pilot, project: astro, category: GPU, hours: 400, from: 2026-01-01, to: 2026-06-30}
  - {id: bio-gpu-2026, project: bio, category: GPU, hours: 300, from: 2026-01-01, to: 2026-12-31}

alerts:
  thresholds: [75, 90, 100, 125]
