<?xml version="1.0"?>
<!DOCTYPE classads SYSTEM "classads.dtd">
<classads>
<c>
    <a n="AccountingGroup"><s>group_juno.user01</s></a>
    <a n="AcctGroup"><s>group_juno</s></a>
    <a n="AcctGroupUser"><s>user01</s></a>
    <a n="AllRemoteHosts"><s>slot2_1@ap01.example.org,slot2_2@ap01.example.org,slot2_3@ap01.example.org</s></a>
    <a n="Args"><s>10</s></a>
    <a n="ClusterId"><i>2</i></a>
    <a n="Cmd"><s>/bin/sleep</s></a>
    <a n="CommittedSlotTime"><i>0</i></a>
    <a n="CommittedSuspensionTime"><i>0</i></a>
    <a n="CommittedTime"><i>0</i></a>
    <a n="CondorPlatform"><s>$CondorPlatform: X86_64-Debian_ $</s></a>
    <a n="CondorVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="CumulativeRemoteSysCpu"><r>0.0</r></a>
    <a n="CumulativeRemoteUserCpu"><r>0.0</r></a>
    <a n="CumulativeSlotTime"><i>0</i></a>
    <a n="CumulativeSuspensionTime"><i>0</i></a>
    <a n="CurrentHosts"><i>3</i></a>
    <a n="DiskUsage"><i>45</i></a>
    <a n="DiskUsage_RAW"><i>43</i></a>
    <a n="EnteredCurrentStatus"><i>1798584657</i></a>
    <a n="Environment"><s></s></a>
    <a n="Err"><s>/dev/null</s></a>
    <a n="ExecutableSize"><i>45</i></a>
    <a n="ExecutableSize_RAW"><i>43</i></a>
    <a n="ExitBySignal"><b v="f"/></a>
    <a n="ExitStatus"><i>0</i></a>
    <a n="FileSystemDomain"><s>ap01.example.org</s></a>
    <a n="GlobalJobId"><s>ap01@example.org#2.1#1798584644</s></a>
    <a n="ImageSize"><i>45</i></a>
    <a n="ImageSize_RAW"><i>43</i></a>
    <a n="In"><s>/dev/null</s></a>
    <a n="Iwd"><s>/srv/condorpool/pool/jobs</s></a>
    <a n="JobBatchName"><s>two words, here</s></a>
    <a n="JobLeaseDuration"><i>2400</i></a>
    <a n="JobNotification"><i>0</i></a>
    <a n="JobPrio"><i>0</i></a>
    <a n="JobStatus"><i>4</i></a>
    <a n="JobSubmitFile"><s>b.sub</s></a>
    <a n="JobSubmitMethod"><i>0</i></a>
    <a n="JobUniverse"><i>5</i></a>
    <a n="LastJobLeaseRenewal"><i>1798584652</i></a>
    <a n="LastJobStatus"><i>2</i></a>
    <a n="LastRejMatchReason"><s>no match found</s></a>
    <a n="LastRejMatchTime"><i>1798584645</i></a>
    <a n="LastSuspensionTime"><i>0</i></a>
    <a n="LeaveJobInQueue"><b v="f"/></a>
    <a n="MaxHosts"><i>2</i></a>
    <a n="MinHosts"><i>2</i></a>
    <a n="MyType"><s>Job</s></a>
    <a n="NumCkpts"><i>0</i></a>
    <a n="NumCkpts_RAW"><i>0</i></a>
    <a n="NumJobCompletions"><i>0</i></a>
    <a n="NumJobStarts"><i>0</i></a>
    <a n="NumRestarts"><i>0</i></a>
    <a n="NumSystemHolds"><i>0</i></a>
    <a n="OrigMaxHosts"><i>2</i></a>
    <a n="Out"><s>/dev/null</s></a>
    <a n="Owner"><s>user01</s></a>
    <a n="ProcId"><i>1</i></a>
    <a n="PublicClaimIds"><s>&lt;127.0.0.1:40329?addrs=127.0.0.1-40329&amp;alias=ap01.example.org&gt;#1798584642#7#...</s></a>
    <a n="QDate"><i>1798584644</i></a>
    <a n="Rank"><r>0.0</r></a>
    <a n="RemoteHosts"><s>slot2_3@ap01.example.org</s></a>
    <a n="RemoteSysCpu"><r>0.0</r></a>
    <a n="RemoteUserCpu"><r>0.0</r></a>
    <a n="RemoteWallClockTime"><r>0.0</r></a>
    <a n="RequestCpus"><i>2</i></a>
    <a n="RequestDisk"><e>MAX({ 1024,(TransferInputSizeMB + 1) * 1.250000000000000E+00 }) * 1024</e></a>
    <a n="RequestMemory"><i>1000</i></a>
    <a n="Requirements"><e>(TARGET.Arch == "X86_64") &amp;&amp; (TARGET.OpSys == "LINUX") &amp;&amp; (versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk &gt;= RequestDisk)) &amp;&amp; (TARGET.Memory &gt;= RequestMemory) &amp;&amp; (TARGET.Cpus &gt;= RequestCpus) &amp;&amp; (TARGET.FileSystemDomain == MY.FileSystemDomain)</e></a>
    <a n="Scheduler"><s>DedicatedScheduler@ap01@example.org</s></a>
    <a n="ServerTime"><i>1798584688</i></a>
    <a n="ShouldTransferFiles"><s>NO</s></a>
    <a n="SubmitVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="TargetType"><s>Machine</s></a>
    <a n="TotalSubmitProcs"><i>2</i></a>
    <a n="TotalSuspensions"><i>0</i></a>
    <a n="TransferErr"><b v="f"/></a>
    <a n="TransferExecutable"><b v="f"/></a>
    <a n="TransferIn"><b v="f"/></a>
    <a n="TransferInputSizeMB"><i>1</i></a>
    <a n="TransferOut"><b v="f"/></a>
    <a n="User"><s>user01@example.org</s></a>
    <a n="WantParallelScheduling"><b v="t"/></a>
</c>
<c>
    <a n="AccountingGroup"><s>group_juno.alice</s></a>
    <a n="AcctGroup"><s>group_juno</s></a>
    <a n="AcctGroupUser"><s>alice</s></a>
    <a n="ActivationSetupDuration"><i>1</i></a>
    <a n="AllRemoteHosts"><s>slot2_8@ap01.example.org,slot2_6@ap01.example.org,slot2_9@ap01.example.org</s></a>
    <a n="Args"><s>500</s></a>
    <a n="BlockReadKbytes"><i>0</i></a>
    <a n="BlockReads"><i>0</i></a>
    <a n="BlockWriteKbytes"><i>0</i></a>
    <a n="BlockWrites"><i>0</i></a>
    <a n="BytesRecvd"><r>0.0</r></a>
    <a n="BytesSent"><r>0.0</r></a>
    <a n="ClusterId"><i>6</i></a>
    <a n="Cmd"><s>/bin/sleep</s></a>
    <a n="CommittedSlotTime"><i>0</i></a>
    <a n="CommittedSuspensionTime"><i>0</i></a>
    <a n="CommittedTime"><i>0</i></a>
    <a n="CondorPlatform"><s>$CondorPlatform: X86_64-Debian_ $</s></a>
    <a n="CondorVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="CpusUsage"><r>0.0</r></a>
    <a n="CumulativeRemoteSysCpu"><r>0.0</r></a>
    <a n="CumulativeRemoteUserCpu"><r>0.0</r></a>
    <a n="CumulativeSlotTime"><i>0</i></a>
    <a n="CumulativeSuspensionTime"><i>0</i></a>
    <a n="CurrentHosts"><i>3</i></a>
    <a n="DiskUsage"><i>45</i></a>
    <a n="DiskUsage_RAW"><i>43</i></a>
    <a n="EnteredCurrentStatus"><i>1798584655</i></a>
    <a n="Environment"><s></s></a>
    <a n="Err"><s>/dev/null</s></a>
    <a n="ExecutableSize"><i>45</i></a>
    <a n="ExecutableSize_RAW"><i>43</i></a>
    <a n="ExecuteDirWasEncrypted"><b v="f"/></a>
    <a n="ExitBySignal"><b v="f"/></a>
    <a n="ExitStatus"><i>0</i></a>
    <a n="FileSystemDomain"><s>ap01.example.org</s></a>
    <a n="GlobalJobId"><s>ap01@example.org#6.0#1798584652</s></a>
    <a n="ImageSize"><i>2500</i></a>
    <a n="ImageSize_RAW"><i>2500</i></a>
    <a n="In"><s>/dev/null</s></a>
    <a n="InitialWaitDuration"><i>5</i></a>
    <a n="Iwd"><s>/srv/condorpool/pool/jobs</s></a>
    <a n="JobCurrentReconnectAttempt"><un/></a>
    <a n="JobCurrentStartDate"><i>1798584655</i></a>
    <a n="JobCurrentStartExecutingDate"><i>1798584657</i></a>
    <a n="JobLeaseDuration"><i>2400</i></a>
    <a n="JobNotification"><i>0</i></a>
    <a n="JobPrio"><i>0</i></a>
    <a n="JobRequiresSandbox"><b v="t"/></a>
    <a n="JobRunCount"><i>1</i></a>
    <a n="JobStartDate"><i>1798584655</i></a>
    <a n="JobStatus"><i>2</i></a>
    <a n="JobSubmitFile"><s>a.sub</s></a>
    <a n="JobSubmitMethod"><i>0</i></a>
    <a n="JobUniverse"><i>11</i></a>
    <a n="KillSig"><s>SIGTERM</s></a>
    <a n="LastJobLeaseRenewal"><i>1798584684</i></a>
    <a n="LastJobStatus"><i>1</i></a>
    <a n="LastMatchTime"><i>1798584655</i></a>
    <a n="LastSuspensionTime"><i>0</i></a>
    <a n="LeaveJobInQueue"><b v="f"/></a>
    <a n="MachineAttrCpus0"><i>4</i></a>
    <a n="MachineAttrGPUs0"><i>0</i></a>
    <a n="MachineAttrHS23PerCore0"><r>2.050000000000000E+01</r></a>
    <a n="MachineAttrMachine0"><s>ap01.example.org</s></a>
    <a n="MachineAttrMemory0"><i>1024</i></a>
    <a n="MachineAttrOwnerGroup0"><s>juno</s></a>
    <a n="MachineAttrSharedSlot0"><b v="t"/></a>
    <a n="MachineAttrSlotWeight0"><i>4</i></a>
    <a n="MaxHosts"><i>1</i></a>
    <a n="MemoryUsage"><e>((ResidentSetSize + 1023) / 1024)</e></a>
    <a n="MinHosts"><i>1</i></a>
    <a n="MyType"><s>Job</s></a>
    <a n="NumCkpts"><i>0</i></a>
    <a n="NumCkpts_RAW"><i>0</i></a>
    <a n="NumJobCompletions"><i>0</i></a>
    <a n="NumJobMatches"><i>1</i></a>
    <a n="NumJobStarts"><i>1</i></a>
    <a n="NumRestarts"><i>0</i></a>
    <a n="NumShadowStarts"><i>1</i></a>
    <a n="NumSystemHolds"><i>0</i></a>
    <a n="OrigMaxHosts"><i>1</i></a>
    <a n="Out"><s>/dev/null</s></a>
    <a n="Owner"><s>user01</s></a>
    <a n="ProcId"><i>0</i></a>
    <a n="PublicClaimId"><s>&lt;127.0.0.1:40329?addrs=127.0.0.1-40329&amp;alias=ap01.example.org&gt;#1798584642#23#...</s></a>
    <a n="PublicClaimIds"><s>&lt;127.0.0.1:40329?addrs=127.0.0.1-40329&amp;alias=ap01.example.org&gt;#1798584642#23#...,&lt;127.0.0.1:40329?addrs=127.0.0.1-40329&amp;alias=ap01.example.org&gt;#1798584642#19#...</s></a>
    <a n="QDate"><i>1798584652</i></a>
    <a n="Rank"><r>0.0</r></a>
    <a n="RecentBlockReadKbytes"><i>0</i></a>
    <a n="RecentBlockReads"><i>0</i></a>
    <a n="RecentBlockWriteKbytes"><i>0</i></a>
    <a n="RecentBlockWrites"><i>0</i></a>
    <a n="RecentStatsLifetimeStarter"><i>25</i></a>
    <a n="RemoteHost"><s>slot2_8@ap01.example.org</s></a>
    <a n="RemoteHosts"><s>slot2_8@ap01.example.org,slot2_6@ap01.example.org</s></a>
    <a n="RemoteSlotID"><i>2</i></a>
    <a n="RemoteSysCpu"><r>0.0</r></a>
    <a n="RemoteUserCpu"><r>0.0</r></a>
    <a n="RemoteWallClockTime"><r>0.0</r></a>
    <a n="RequestCpus"><i>1</i></a>
    <a n="RequestDisk"><e>MAX({ 1024,(TransferInputSizeMB + 1) * 1.250000000000000E+00 }) * 1024</e></a>
    <a n="RequestGPUs"><i>0</i></a>
    <a n="RequestMemory"><i>1000</i></a>
    <a n="Requirements"><e>(TARGET.Arch == "X86_64") &amp;&amp; (TARGET.OpSys == "LINUX") &amp;&amp; (TARGET.Disk &gt;= RequestDisk) &amp;&amp; (TARGET.Memory &gt;= RequestMemory) &amp;&amp; (TARGET.FileSystemDomain == MY.FileSystemDomain)</e></a>
    <a n="ResidentSetSize"><i>1500</i></a>
    <a n="ResidentSetSize_RAW"><i>1396</i></a>
    <a n="Scheduler"><s>DedicatedScheduler@ap01@example.org</s></a>
    <a n="ServerTime"><i>1798584688</i></a>
    <a n="ShadowBday"><i>1798584655</i></a>
    <a n="ShouldTransferFiles"><s>NO</s></a>
    <a n="StartdIpAddr"><s>&lt;127.0.0.1:40329?addrs=127.0.0.1-40329&amp;alias=ap01.example.org&gt;</s></a>
    <a n="StartdPrincipal"><s>execute-side@matchsession/127.0.0.1</s></a>
    <a n="StatsLifetimeStarter"><i>27</i></a>
    <a n="SubmitVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="TargetType"><s>Machine</s></a>
    <a n="TotalSubmitProcs"><i>2</i></a>
    <a n="TotalSuspensions"><i>0</i></a>
    <a n="TransferErr"><b v="f"/></a>
    <a n="TransferExecutable"><b v="f"/></a>
    <a n="TransferIn"><b v="f"/></a>
    <a n="TransferInputSizeMB"><i>1</i></a>
    <a n="TransferInputStats"><c>
    </c></a>
    <a n="TransferOut"><b v="f"/></a>
    <a n="TransferOutputStats"><c>
    </c></a>
    <a n="User"><s>user01@example.org</s></a>
    <a n="WantIOProxy"><b v="t"/></a>
</c>
<c>
    <a n="AccountingGroup"><s>group_juno.alice</s></a>
    <a n="AcctGroup"><s>group_juno</s></a>
    <a n="AcctGroupUser"><s>alice</s></a>
    <a n="AllRemoteHosts"><s>slot2_8@ap01.example.org,slot2_6@ap01.example.org,slot2_9@ap01.example.org</s></a>
    <a n="Args"><s>500</s></a>
    <a n="ClusterId"><i>6</i></a>
    <a n="Cmd"><s>/bin/sleep</s></a>
    <a n="CommittedSlotTime"><i>0</i></a>
    <a n="CommittedSuspensionTime"><i>0</i></a>
    <a n="CommittedTime"><i>0</i></a>
    <a n="CondorPlatform"><s>$CondorPlatform: X86_64-Debian_ $</s></a>
    <a n="CondorVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="CumulativeRemoteSysCpu"><r>0.0</r></a>
    <a n="CumulativeRemoteUserCpu"><r>0.0</r></a>
    <a n="CumulativeSlotTime"><i>0</i></a>
    <a n="CumulativeSuspensionTime"><i>0</i></a>
    <a n="CurrentHosts"><i>3</i></a>
    <a n="DiskUsage"><i>45</i></a>
    <a n="DiskUsage_RAW"><i>43</i></a>
    <a n="EnteredCurrentStatus"><i>1798584655</i></a>
    <a n="Environment"><s></s></a>
    <a n="Err"><s>/dev/null</s></a>
    <a n="ExecutableSize"><i>45</i></a>
    <a n="ExecutableSize_RAW"><i>43</i></a>
    <a n="ExitBySignal"><b v="f"/></a>
    <a n="ExitStatus"><i>0</i></a>
    <a n="FileSystemDomain"><s>ap01.example.org</s></a>
    <a n="GlobalJobId"><s>ap01@example.org#6.1#1798584652</s></a>
    <a n="ImageSize"><i>45</i></a>
    <a n="ImageSize_RAW"><i>43</i></a>
    <a n="In"><s>/dev/null</s></a>
    <a n="Iwd"><s>/srv/condorpool/pool/jobs</s></a>
    <a n="JobLeaseDuration"><i>2400</i></a>
    <a n="JobNotification"><i>0</i></a>
    <a n="JobPrio"><i>0</i></a>
    <a n="JobRequiresSandbox"><b v="t"/></a>
    <a n="JobStatus"><i>2</i></a>
    <a n="JobSubmitFile"><s>a.sub</s></a>
    <a n="JobSubmitMethod"><i>0</i></a>
    <a n="JobUniverse"><i>11</i></a>
    <a n="KillSig"><s>SIGTERM</s></a>
    <a n="LastJobStatus"><i>1</i></a>
    <a n="LastRejMatchReason"><s>PREEMPTION_REQUIREMENTS == False</s></a>
    <a n="LastRejMatchTime"><i>1798584655</i></a>
    <a n="LastSuspensionTime"><i>0</i></a>
    <a n="LeaveJobInQueue"><b v="f"/></a>
    <a n="MaxHosts"><i>2</i></a>
    <a n="MinHosts"><i>2</i></a>
    <a n="MyType"><s>Job</s></a>
    <a n="NumCkpts"><i>0</i></a>
    <a n="NumCkpts_RAW"><i>0</i></a>
    <a n="NumJobCompletions"><i>0</i></a>
    <a n="NumJobStarts"><i>0</i></a>
    <a n="NumRestarts"><i>0</i></a>
    <a n="NumSystemHolds"><i>0</i></a>
    <a n="OrigMaxHosts"><i>2</i></a>
    <a n="Out"><s>/dev/null</s></a>
    <a n="Owner"><s>user01</s></a>
    <a n="ProcId"><i>1</i></a>
    <a n="PublicClaimIds"><s>&lt;127.0.0.1:40329?addrs=127.0.0.1-40329&amp;alias=ap01.example.org&gt;#1798584642#26#...</s></a>
    <a n="QDate"><i>1798584652</i></a>
    <a n="Rank"><r>0.0</r></a>
    <a n="RemoteHosts"><s>slot2_9@ap01.example.org</s></a>
    <a n="RemoteSysCpu"><r>0.0</r></a>
    <a n="RemoteUserCpu"><r>0.0</r></a>
    <a n="RemoteWallClockTime"><r>0.0</r></a>
    <a n="RequestCpus"><i>4</i></a>
    <a n="RequestDisk"><e>MAX({ 1024,(TransferInputSizeMB + 1) * 1.250000000000000E+00 }) * 1024</e></a>
    <a n="RequestGPUs"><i>0</i></a>
    <a n="RequestMemory"><i>1000</i></a>
    <a n="Requirements"><e>(TARGET.Arch == "X86_64") &amp;&amp; (TARGET.OpSys == "LINUX") &amp;&amp; (TARGET.Disk &gt;= RequestDisk) &amp;&amp; (TARGET.Memory &gt;= RequestMemory) &amp;&amp; (TARGET.Cpus &gt;= RequestCpus) &amp;&amp; (TARGET.FileSystemDomain == MY.FileSystemDomain)</e></a>
    <a n="Scheduler"><s>DedicatedScheduler@ap01@example.org</s></a>
    <a n="ServerTime"><i>1798584688</i></a>
    <a n="ShouldTransferFiles"><s>NO</s></a>
    <a n="SubmitVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="TargetType"><s>Machine</s></a>
    <a n="TotalSubmitProcs"><i>2</i></a>
    <a n="TotalSuspensions"><i>0</i></a>
    <a n="TransferErr"><b v="f"/></a>
    <a n="TransferExecutable"><b v="f"/></a>
    <a n="TransferIn"><b v="f"/></a>
    <a n="TransferInputSizeMB"><i>1</i></a>
    <a n="TransferOut"><b v="f"/></a>
    <a n="User"><s>user01@example.org</s></a>
    <a n="WantIOProxy"><b v="t"/></a>
</c>
</classads>
