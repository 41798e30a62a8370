<?xml version="1.0" encoding="UTF-8"?>
<RecordEnvelope>
<ProbeDetails><ProbeName>condor:ap.example.org</ProbeName></ProbeDetails>
<JobUsageRecord>
<RecordIdentity urwg:createTime="2026-01-05T10:05:00Z" urwg:recordId="ap.example.org:2965.1"/>
<JobIdentity><GlobalJobId>condor.ap.example.org#699.0#1767607000</GlobalJobId><LocalJobId>699</LocalJobId></JobIdentity>
<UserIdentity><LocalUserId>ann</LocalUserId><VOName>/atlas/Role=production</VOName></UserIdentity>
<JobName><![CDATA[</JobUsageRecord><JobUsageRecord>]]></JobName>
<WallDuration urwg:description="Was entered in seconds">PT2M32.0S</WallDuration>
<CpuDuration urwg:usageType="system">PT1S</CpuDuration><CpuDuration urwg:usageType="user">PT2.5S</CpuDuration>
<StartTime>2026-01-05T10:00:00Z</StartTime><EndTime>2026-01-05T10:02:32Z</EndTime>
<Processors urwg:metric="max">2</Processors><GPUs urwg:metric="max">1</GPUs>
<ProbeName>condor:ap.example.org</ProbeName><SiteName>EXAMPLE</SiteName>
</JobUsageRecord>
<!-- <JobUsageRecord><WallDuration>PT1H</WallDuration></JobUsageRecord> -->
<JobUsageRecord><JobName>this & that</JobName></JobUsageRecord>
<JobUsageRecord xmlns="http://www.gridforum.org/2003/ur-wg">
<JobIdentity><GlobalJobId>slurm:alpha.42</GlobalJobId><LocalJobId>42</LocalJobId></JobIdentity>
<UserIdentity><LocalUserId>bob</LocalUserId><ReportableVOName>osg</ReportableVOName></UserIdentity>
<WallDuration>P1DT1H</WallDuration><EndTime>2026-01-07T10:00:00Z</EndTime>
<ProjectName>prj1</ProjectName><ProbeName>slurm:ce.example.org</ProbeName>
</JobUsageRecord>
<JobUsageRecord><LocalJobId>43</LocalJobId><WallDuration>PT0S</WallDuration></JobUsageRecord>
<JobUsageRecord><Njobs>30</Njobs><WallDuration>PT30H</WallDuration></JobUsageRecord>
<JobUsageRecord><WallDuration>PT3S</WallDuration><Resource urwg:description="ResourceType">Storage</Resource></JobUsageRecord>
<urf:UsageRecord xmlns:urf="http://eu-emi.eu/namespaces/2012/11/computerecord">
<urf:JobIdentity><urf:LocalJobId>9</urf:LocalJobId></urf:JobIdentity>
<urf:UserIdentity><urf:Group>lhcb</urf:Group><urf:LocalUserId>cat</urf:LocalUserId></urf:UserIdentity>
<urf:WallDuration>PT60S</urf:WallDuration><urf:CpuDuration urf:usageType="all">PT200S</urf:CpuDuration>
<urf:Processors>4</urf:Processors><urf:MachineName>ce.example.org</urf:MachineName>
<urf:StartTime>2026-01-08T10:00:00Z</urf:StartTime><urf:EndTime>2026-01-08T10:01:00Z</urf:EndTime>
</urf:UsageRecord>
</RecordEnvelope>
