# Sets up Slurm and HTCondor under the units of Debian's packages.
useradd --create-home ann
chown slurm /etc/slurm/slurmdbd.conf
chmod 600 /etc/slurm/slurmdbd.conf
systemctl enable --now second-address munge mariadb condor
mariadb -e "create database slurm_acct_db; grant all on slurm_acct_db.* to slurm@localhost identified by 'lab'"
systemctl enable slurmdbd slurmctld slurmd
systemctl restart slurmdbd
timeout 120 sh -c 'until sacctmgr -n show tres > /dev/null 2>&1; do sleep 1; done'
sacctmgr -i -Q add cluster hill
sacctmgr -i -Q add account astro
sacctmgr -i -Q add user ann account=astro
systemctl restart slurmctld slurmd
