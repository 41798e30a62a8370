<?xml version="1.0"?>
<!DOCTYPE classads SYSTEM "classads.dtd">
<classads>

<c>
    <a n="AccountingGroup"><s>group_bes.bob</s></a>
    <a n="AcctGroup"><s>group_bes</s></a>
    <a n="AcctGroupUser"><s>bob</s></a>
    <a n="ActivationDuration"><i>20</i></a>
    <a n="ActivationExecutionDuration"><i>20</i></a>
    <a n="ActivationSetupDuration"><i>0</i></a>
    <a n="ActivationTeardownDuration"><i>0</i></a>
    <a n="Args"><s>20 2 0</s></a>
    <a n="BlockReadKbytes"><i>0</i></a>
    <a n="BlockReads"><i>0</i></a>
    <a n="BlockWriteKbytes"><i>0</i></a>
    <a n="BlockWrites"><i>0</i></a>
    <a n="BytesRecvd"><r>0.0</r></a>
    <a n="BytesSent"><r>0.0</r></a>
    <a n="ClusterId"><i>8</i></a>
    <a n="Cmd"><s>/srv/condorpool/jobs/work</s></a>
    <a n="CommittedSlotTime"><r>8.000000000000000E+01</r></a>
    <a n="CommittedSuspensionTime"><i>0</i></a>
    <a n="CommittedTime"><i>20</i></a>
    <a n="CompletionDate"><i>1798187195</i></a>
    <a n="CondorPlatform"><s>$CondorPlatform: X86_64-Debian_ $</s></a>
    <a n="CondorVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="CpusProvisioned"><i>4</i></a>
    <a n="CpusUsage"><r>0.0</r></a>
    <a n="CumulativeRemoteSysCpu"><r>0.0</r></a>
    <a n="CumulativeRemoteUserCpu"><r>4.000000000000000E+00</r></a>
    <a n="CumulativeSlotTime"><r>1.140000000000000E+02</r></a>
    <a n="CumulativeSuspensionTime"><i>0</i></a>
    <a n="CurrentHosts"><i>0</i></a>
    <a n="DiskProvisioned"><i>1024</i></a>
    <a n="DiskUsage"><i>1</i></a>
    <a n="DiskUsage_RAW"><i>1</i></a>
    <a n="EnteredCurrentStatus"><i>1798187195</i></a>
    <a n="Environment"><s>JOB=8.0 TRUTH=/srv/condorpool/jobs/truth.log</s></a>
    <a n="Err"><s>/dev/null</s></a>
    <a n="ExecutableSize"><i>1</i></a>
    <a n="ExecutableSize_RAW"><i>1</i></a>
    <a n="ExecuteDirWasEncrypted"><b v="f"/></a>
    <a n="ExitBySignal"><b v="f"/></a>
    <a n="ExitCode"><i>0</i></a>
    <a n="ExitStatus"><i>0</i></a>
    <a n="FileSystemDomain"><s>ap01.example.org</s></a>
    <a n="FirstJobMatchDate"><i>1798187156</i></a>
    <a n="GlobalJobId"><s>ap01@example.org#8.0#1798187155</s></a>
    <a n="GPUsProvisioned"><i>0</i></a>
    <a n="ImageSize"><i>47500</i></a>
    <a n="ImageSize_RAW"><i>46660</i></a>
    <a n="In"><s>/dev/null</s></a>
    <a n="InitialWaitDuration"><i>1</i></a>
    <a n="Iwd"><s>/srv/condorpool/jobs</s></a>
    <a n="JobBatchName"><s>vacated</s></a>
    <a n="JobCurrentReconnectAttempt"><un/></a>
    <a n="JobCurrentStartDate"><i>1798187175</i></a>
    <a n="JobCurrentStartExecutingDate"><i>1798187175</i></a>
    <a n="JobFinishedHookDone"><i>1798187195</i></a>
    <a n="JobLastStartDate"><i>1798187156</i></a>
    <a n="JobLeaseDuration"><i>2400</i></a>
    <a n="JobNotification"><i>0</i></a>
    <a n="JobPrio"><i>0</i></a>
    <a n="JobRunCount"><i>2</i></a>
    <a n="JobStartDate"><i>1798187156</i></a>
    <a n="JobStatus"><i>4</i></a>
    <a n="JobSubmitFile"><s>vacated.sub</s></a>
    <a n="JobSubmitMethod"><i>0</i></a>
    <a n="JobUniverse"><i>5</i></a>
    <a n="LastJobLeaseRenewal"><i>1798187195</i></a>
    <a n="LastJobStatus"><i>2</i></a>
    <a n="LastMatchTime"><i>1798187175</i></a>
    <a n="LastPublicClaimId"><s>&lt;127.0.0.1:38369?addrs=127.0.0.1-38369&amp;alias=ap01.example.org&gt;#1798187152#109#...</s></a>
    <a n="LastRejMatchNegotiator"><s>user01@ap01.example.org</s></a>
    <a n="LastRejMatchReason"><s>no match found</s></a>
    <a n="LastRejMatchTime"><i>1798187156</i></a>
    <a n="LastRemoteHost"><s>slot2_1@ap01.example.org</s></a>
    <a n="LastRemoteWallClockTime"><r>2.000000000000000E+01</r></a>
    <a n="LastSuspensionTime"><i>0</i></a>
    <a n="LastVacateTime"><i>1798187173</i></a>
    <a n="LeaveJobInQueue"><b v="f"/></a>
    <a n="MachineAttrCpus0"><i>4</i></a>
    <a n="MachineAttrCpus1"><i>2</i></a>
    <a n="MachineAttrGPUs0"><i>0</i></a>
    <a n="MachineAttrGPUs1"><i>0</i></a>
    <a n="MachineAttrHS23PerCore0"><r>2.050000000000000E+01</r></a>
    <a n="MachineAttrHS23PerCore1"><r>1.000000000000000E+01</r></a>
    <a n="MachineAttrMachine0"><s>ap01.example.org</s></a>
    <a n="MachineAttrMachine1"><s>ap01.example.org</s></a>
    <a n="MachineAttrMemory0"><i>1024</i></a>
    <a n="MachineAttrMemory1"><i>1024</i></a>
    <a n="MachineAttrOwnerGroup0"><s>juno</s></a>
    <a n="MachineAttrOwnerGroup1"><s>bes</s></a>
    <a n="MachineAttrSharedSlot0"><b v="t"/></a>
    <a n="MachineAttrSharedSlot1"><b v="f"/></a>
    <a n="MachineAttrSlotWeight0"><i>4</i></a>
    <a n="MachineAttrSlotWeight1"><i>2</i></a>
    <a n="MaxHosts"><i>1</i></a>
    <a n="MemoryProvisioned"><i>1024</i></a>
    <a n="MemoryUsage"><e>((ResidentSetSize + 1023) / 1024)</e></a>
    <a n="MinHosts"><i>1</i></a>
    <a n="MyType"><s>Job</s></a>
    <a n="NumCkpts"><i>0</i></a>
    <a n="NumCkpts_RAW"><i>0</i></a>
    <a n="NumJobCompletions"><i>1</i></a>
    <a n="NumJobMatches"><i>2</i></a>
    <a n="NumJobStarts"><i>2</i></a>
    <a n="NumRestarts"><i>0</i></a>
    <a n="NumShadowStarts"><i>2</i></a>
    <a n="NumSystemHolds"><i>0</i></a>
    <a n="NumVacates"><i>1</i></a>
    <a n="NumVacatesByReason"><c>
        <a n="ScheddVacate"><i>1</i></a>
    </c></a>
    <a n="OrigMaxHosts"><i>1</i></a>
    <a n="Out"><s>/dev/null</s></a>
    <a n="Owner"><s>user01</s></a>
    <a n="ProcId"><i>0</i></a>
    <a n="QDate"><i>1798187155</i></a>
    <a n="Rank"><r>0.0</r></a>
    <a n="RecentBlockReadKbytes"><i>0</i></a>
    <a n="RecentBlockReads"><i>0</i></a>
    <a n="RecentBlockWriteKbytes"><i>0</i></a>
    <a n="RecentBlockWrites"><i>0</i></a>
    <a n="RecentStatsLifetimeStarter"><i>18</i></a>
    <a n="RemoteSysCpu"><r>0.0</r></a>
    <a n="RemoteUserCpu"><r>2.000000000000000E+00</r></a>
    <a n="RemoteWallClockTime"><r>3.700000000000000E+01</r></a>
    <a n="RequestCpus"><e>ifThenElse((NumVacates ?: 0) &gt; 0,4,2)</e></a>
    <a n="RequestDisk"><i>1024</i></a>
    <a n="RequestMemory"><i>1000</i></a>
    <a n="Requirements"><e>(OwnerGroup == ifThenElse((NumVacates ?: 0) &gt; 0,"juno","bes")) &amp;&amp; (TARGET.Arch == "X86_64") &amp;&amp; (TARGET.OpSys == "LINUX") &amp;&amp; (versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk &gt;= RequestDisk)) &amp;&amp; (TARGET.Memory &gt;= RequestMemory) &amp;&amp; (TARGET.Cpus &gt;= RequestCpus) &amp;&amp; (TARGET.FileSystemDomain == MY.FileSystemDomain)</e></a>
    <a n="ResidentSetSize"><i>45000</i></a>
    <a n="ResidentSetSize_RAW"><i>43660</i></a>
    <a n="ShouldTransferFiles"><s>NO</s></a>
    <a n="StartdPrincipal"><s>execute-side@matchsession/127.0.0.1</s></a>
    <a n="StatsLifetimeStarter"><i>20</i></a>
    <a n="SubmitVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="TargetType"><s>Machine</s></a>
    <a n="TerminationPending"><b v="t"/></a>
    <a n="TotalSubmitProcs"><i>1</i></a>
    <a n="TotalSuspensions"><i>0</i></a>
    <a n="TransferErr"><b v="f"/></a>
    <a n="TransferIn"><b v="f"/></a>
    <a n="TransferInputFileCounts"><c>
        <a n="CEDAR"><i>1</i></a>
    </c></a>
    <a n="TransferInputSizeMB"><i>1</i></a>
    <a n="TransferInputStats"><c>
    </c></a>
    <a n="TransferOut"><b v="f"/></a>
    <a n="TransferOutputStats"><c>
    </c></a>
    <a n="User"><s>user01@example.org</s></a>
    <a n="UserLog"><s>/srv/condorpool/jobs/events.log</s></a>
</c>

<c>
    <a n="AccountingGroup"><s>group_juno.alice</s></a>
    <a n="AcctGroup"><s>group_juno</s></a>
    <a n="AcctGroupUser"><s>alice</s></a>
    <a n="ActivationDuration"><i>8</i></a>
    <a n="ActivationExecutionDuration"><i>8</i></a>
    <a n="ActivationSetupDuration"><i>0</i></a>
    <a n="ActivationTeardownDuration"><i>0</i></a>
    <a n="Args"><s>8 0 0</s></a>
    <a n="BlockReadKbytes"><i>0</i></a>
    <a n="BlockReads"><i>0</i></a>
    <a n="BlockWriteKbytes"><i>0</i></a>
    <a n="BlockWrites"><i>0</i></a>
    <a n="BytesRecvd"><r>0.0</r></a>
    <a n="BytesSent"><r>0.0</r></a>
    <a n="ClusterId"><i>10</i></a>
    <a n="Cmd"><s>/srv/condorpool/jobs/work</s></a>
    <a n="CommittedSlotTime"><r>9.000000000000000E+00</r></a>
    <a n="CommittedSuspensionTime"><i>0</i></a>
    <a n="CommittedTime"><i>9</i></a>
    <a n="CompletionDate"><i>1798187165</i></a>
    <a n="CondorPlatform"><s>$CondorPlatform: X86_64-Debian_ $</s></a>
    <a n="CondorVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="CpusProvisioned"><i>1</i></a>
    <a n="CpusUsage"><r>0.0</r></a>
    <a n="CumulativeRemoteSysCpu"><r>0.0</r></a>
    <a n="CumulativeRemoteUserCpu"><r>0.0</r></a>
    <a n="CumulativeSlotTime"><r>9.000000000000000E+00</r></a>
    <a n="CumulativeSuspensionTime"><i>0</i></a>
    <a n="CurrentHosts"><i>0</i></a>
    <a n="DiskProvisioned"><i>1024</i></a>
    <a n="DiskUsage"><i>1</i></a>
    <a n="DiskUsage_RAW"><i>1</i></a>
    <a n="EnteredCurrentStatus"><i>1798187165</i></a>
    <a n="Environment"><s>JOB=10.0 TRUTH=/srv/condorpool/jobs/truth.log</s></a>
    <a n="Err"><s>/dev/null</s></a>
    <a n="ExecutableSize"><i>1</i></a>
    <a n="ExecutableSize_RAW"><i>1</i></a>
    <a n="ExecuteDirWasEncrypted"><b v="f"/></a>
    <a n="ExitBySignal"><b v="f"/></a>
    <a n="ExitCode"><i>0</i></a>
    <a n="ExitStatus"><i>0</i></a>
    <a n="FileSystemDomain"><s>ap01.example.org</s></a>
    <a n="FirstJobMatchDate"><i>1798187156</i></a>
    <a n="GlobalJobId"><s>ap01@example.org#10.0#1798187155</s></a>
    <a n="GPUsProvisioned"><i>0</i></a>
    <a n="ImageSize"><i>47500</i></a>
    <a n="ImageSize_RAW"><i>46660</i></a>
    <a n="In"><s>/dev/null</s></a>
    <a n="InitialWaitDuration"><i>2</i></a>
    <a n="Iwd"><s>/srv/condorpool/jobs</s></a>
    <a n="JobBatchName"><s>mem_expr</s></a>
    <a n="JobCurrentReconnectAttempt"><un/></a>
    <a n="JobCurrentStartDate"><i>1798187156</i></a>
    <a n="JobCurrentStartExecutingDate"><i>1798187157</i></a>
    <a n="JobFinishedHookDone"><i>1798187165</i></a>
    <a n="JobLeaseDuration"><i>2400</i></a>
    <a n="JobNotification"><i>0</i></a>
    <a n="JobPrio"><i>0</i></a>
    <a n="JobRunCount"><i>1</i></a>
    <a n="JobStartDate"><i>1798187156</i></a>
    <a n="JobStatus"><i>4</i></a>
    <a n="JobSubmitFile"><s>mem_expr.sub</s></a>
    <a n="JobSubmitMethod"><i>0</i></a>
    <a n="JobUniverse"><i>5</i></a>
    <a n="LastJobLeaseRenewal"><i>1798187165</i></a>
    <a n="LastJobStatus"><i>2</i></a>
    <a n="LastMatchTime"><i>1798187156</i></a>
    <a n="LastPublicClaimId"><s>&lt;127.0.0.1:38369?addrs=127.0.0.1-38369&amp;alias=ap01.example.org&gt;#1798187152#28#...</s></a>
    <a n="LastRejMatchNegotiator"><s>user01@ap01.example.org</s></a>
    <a n="LastRejMatchReason"><s>no match found</s></a>
    <a n="LastRejMatchTime"><i>1798187156</i></a>
    <a n="LastRemoteHost"><s>slot2_7@ap01.example.org</s></a>
    <a n="LastRemoteWallClockTime"><r>9.000000000000000E+00</r></a>
    <a n="LastSuspensionTime"><i>0</i></a>
    <a n="LeaveJobInQueue"><b v="f"/></a>
    <a n="MachineAttrCpus0"><i>1</i></a>
    <a n="MachineAttrGPUs0"><i>0</i></a>
    <a n="MachineAttrHS23PerCore0"><r>2.050000000000000E+01</r></a>
    <a n="MachineAttrMachine0"><s>ap01.example.org</s></a>
    <a n="MachineAttrMemory0"><i>1536</i></a>
    <a n="MachineAttrOwnerGroup0"><s>juno</s></a>
    <a n="MachineAttrSharedSlot0"><b v="t"/></a>
    <a n="MachineAttrSlotWeight0"><i>1</i></a>
    <a n="MaxHosts"><i>1</i></a>
    <a n="MemoryProvisioned"><i>1536</i></a>
    <a n="MemoryUsage"><e>((ResidentSetSize + 1023) / 1024)</e></a>
    <a n="MinHosts"><i>1</i></a>
    <a n="MyType"><s>Job</s></a>
    <a n="NumCkpts"><i>0</i></a>
    <a n="NumCkpts_RAW"><i>0</i></a>
    <a n="NumJobCompletions"><i>1</i></a>
    <a n="NumJobMatches"><i>1</i></a>
    <a n="NumJobStarts"><i>1</i></a>
    <a n="NumRestarts"><i>0</i></a>
    <a n="NumShadowStarts"><i>1</i></a>
    <a n="NumSystemHolds"><i>0</i></a>
    <a n="OrigMaxHosts"><i>1</i></a>
    <a n="Out"><s>/dev/null</s></a>
    <a n="Owner"><s>user01</s></a>
    <a n="ProcId"><i>0</i></a>
    <a n="QDate"><i>1798187155</i></a>
    <a n="Rank"><r>0.0</r></a>
    <a n="RecentBlockReadKbytes"><i>0</i></a>
    <a n="RecentBlockReads"><i>0</i></a>
    <a n="RecentBlockWriteKbytes"><i>0</i></a>
    <a n="RecentBlockWrites"><i>0</i></a>
    <a n="RecentStatsLifetimeStarter"><i>6</i></a>
    <a n="RemoteSysCpu"><r>0.0</r></a>
    <a n="RemoteUserCpu"><r>0.0</r></a>
    <a n="RemoteWallClockTime"><r>9.000000000000000E+00</r></a>
    <a n="RequestCpus"><i>1</i></a>
    <a n="RequestDisk"><i>1024</i></a>
    <a n="RequestMemory"><e>ifThenElse(MemoryUsage isnt undefined,MemoryUsage * 3 / 2,1500)</e></a>
    <a n="Requirements"><e>(TARGET.Arch == "X86_64") &amp;&amp; (TARGET.OpSys == "LINUX") &amp;&amp; (versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk &gt;= RequestDisk)) &amp;&amp; (TARGET.Memory &gt;= RequestMemory) &amp;&amp; (TARGET.FileSystemDomain == MY.FileSystemDomain)</e></a>
    <a n="ResidentSetSize"><i>45000</i></a>
    <a n="ResidentSetSize_RAW"><i>43848</i></a>
    <a n="ShouldTransferFiles"><s>NO</s></a>
    <a n="StartdPrincipal"><s>execute-side@matchsession/127.0.0.1</s></a>
    <a n="StatsLifetimeStarter"><i>8</i></a>
    <a n="SubmitVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="TargetType"><s>Machine</s></a>
    <a n="TerminationPending"><b v="t"/></a>
    <a n="TotalSubmitProcs"><i>1</i></a>
    <a n="TotalSuspensions"><i>0</i></a>
    <a n="TransferErr"><b v="f"/></a>
    <a n="TransferIn"><b v="f"/></a>
    <a n="TransferInputFileCounts"><c>
        <a n="CEDAR"><i>1</i></a>
    </c></a>
    <a n="TransferInputSizeMB"><i>1</i></a>
    <a n="TransferInputStats"><c>
    </c></a>
    <a n="TransferOut"><b v="f"/></a>
    <a n="TransferOutputStats"><c>
    </c></a>
    <a n="User"><s>user01@example.org</s></a>
    <a n="UserLog"><s>/srv/condorpool/jobs/events.log</s></a>
</c>

<c>
    <a n="AccountingGroup"><s>group_juno.alice</s></a>
    <a n="AcctGroup"><s>group_juno</s></a>
    <a n="AcctGroupUser"><s>alice</s></a>
    <a n="Args"><s>5 0 0</s></a>
    <a n="ClusterId"><i>5</i></a>
    <a n="Cmd"><s>/srv/condorpool/jobs/work</s></a>
    <a n="CommittedSlotTime"><i>0</i></a>
    <a n="CommittedSuspensionTime"><i>0</i></a>
    <a n="CommittedTime"><i>0</i></a>
    <a n="CondorPlatform"><s>$CondorPlatform: X86_64-Debian_ $</s></a>
    <a n="CondorVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="CumulativeRemoteSysCpu"><r>0.0</r></a>
    <a n="CumulativeRemoteUserCpu"><r>0.0</r></a>
    <a n="CumulativeSlotTime"><i>0</i></a>
    <a n="CumulativeSuspensionTime"><i>0</i></a>
    <a n="CurrentHosts"><i>0</i></a>
    <a n="DiskUsage"><i>1</i></a>
    <a n="DiskUsage_RAW"><i>1</i></a>
    <a n="EnteredCurrentStatus"><i>1798187164</i></a>
    <a n="Environment"><s>JOB=5.0 TRUTH=/srv/condorpool/jobs/truth.log</s></a>
    <a n="Err"><s>/dev/null</s></a>
    <a n="ExecutableSize"><i>1</i></a>
    <a n="ExecutableSize_RAW"><i>1</i></a>
    <a n="ExitBySignal"><b v="f"/></a>
    <a n="ExitStatus"><i>0</i></a>
    <a n="FileSystemDomain"><s>ap01.example.org</s></a>
    <a n="GlobalJobId"><s>ap01@example.org#5.0#1798187155</s></a>
    <a n="ImageSize"><i>1</i></a>
    <a n="ImageSize_RAW"><i>1</i></a>
    <a n="In"><s>/dev/null</s></a>
    <a n="Iwd"><s>/srv/condorpool/jobs</s></a>
    <a n="JobAbortEventLogged"><i>1</i></a>
    <a n="JobBatchName"><s>rm_idle</s></a>
    <a n="JobFinishedHookDone"><i>1798187164</i></a>
    <a n="JobLeaseDuration"><i>2400</i></a>
    <a n="JobNotification"><i>0</i></a>
    <a n="JobPrio"><i>0</i></a>
    <a n="JobStatus"><i>3</i></a>
    <a n="JobSubmitFile"><s>rm_idle.sub</s></a>
    <a n="JobSubmitMethod"><i>0</i></a>
    <a n="JobUniverse"><i>5</i></a>
    <a n="LastJobStatus"><i>1</i></a>
    <a n="LastRejMatchNegotiator"><s>user01@ap01.example.org</s></a>
    <a n="LastRejMatchReason"><s>no match found</s></a>
    <a n="LastRejMatchTime"><i>1798187163</i></a>
    <a n="LastSuspensionTime"><i>0</i></a>
    <a n="LeaveJobInQueue"><b v="f"/></a>
    <a n="MaxHosts"><i>1</i></a>
    <a n="MinHosts"><i>1</i></a>
    <a n="MyType"><s>Job</s></a>
    <a n="NumCkpts"><i>0</i></a>
    <a n="NumCkpts_RAW"><i>0</i></a>
    <a n="NumJobCompletions"><i>0</i></a>
    <a n="NumJobStarts"><i>0</i></a>
    <a n="NumRestarts"><i>0</i></a>
    <a n="NumSystemHolds"><i>0</i></a>
    <a n="Out"><s>/dev/null</s></a>
    <a n="Owner"><s>user01</s></a>
    <a n="ProcId"><i>0</i></a>
    <a n="QDate"><i>1798187155</i></a>
    <a n="Rank"><r>0.0</r></a>
    <a n="RemoteSysCpu"><r>0.0</r></a>
    <a n="RemoteUserCpu"><r>0.0</r></a>
    <a n="RemoteWallClockTime"><r>0.0</r></a>
    <a n="RemoveReason"><s>via condor_rm (by user user01)</s></a>
    <a n="RequestCpus"><i>1</i></a>
    <a n="RequestDisk"><i>1024</i></a>
    <a n="RequestMemory"><i>1000</i></a>
    <a n="Requirements"><e>(false) &amp;&amp; (TARGET.Arch == "X86_64") &amp;&amp; (TARGET.OpSys == "LINUX") &amp;&amp; (versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk &gt;= RequestDisk)) &amp;&amp; (TARGET.Memory &gt;= RequestMemory) &amp;&amp; (TARGET.FileSystemDomain == MY.FileSystemDomain)</e></a>
    <a n="ShouldTransferFiles"><s>NO</s></a>
    <a n="SubmitVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="TargetType"><s>Machine</s></a>
    <a n="TotalSubmitProcs"><i>1</i></a>
    <a n="TotalSuspensions"><i>0</i></a>
    <a n="TransferErr"><b v="f"/></a>
    <a n="TransferIn"><b v="f"/></a>
    <a n="TransferInputSizeMB"><i>1</i></a>
    <a n="TransferOut"><b v="f"/></a>
    <a n="User"><s>user01@example.org</s></a>
    <a n="UserLog"><s>/srv/condorpool/jobs/events.log</s></a>
</c>

<c>
    <a n="AccountingGroup"><s>group_juno.carol.li</s></a>
    <a n="AcctGroup"><s>group_juno</s></a>
    <a n="AcctGroupUser"><s>carol.li</s></a>
    <a n="ActivationDuration"><i>2</i></a>
    <a n="ActivationExecutionDuration"><i>2</i></a>
    <a n="ActivationSetupDuration"><i>0</i></a>
    <a n="ActivationTeardownDuration"><i>0</i></a>
    <a n="Args"><s>2 0 0</s></a>
    <a n="Backslash"><s>C:\\dir\\new\\\\x</s></a>
    <a n="Big"><r>1.500000000000000E+20</r></a>
    <a n="BlockReadKbytes"><i>0</i></a>
    <a n="BlockReads"><i>0</i></a>
    <a n="BlockWriteKbytes"><i>0</i></a>
    <a n="BlockWrites"><i>0</i></a>
    <a n="BytesRecvd"><r>0.0</r></a>
    <a n="BytesSent"><r>0.0</r></a>
    <a n="ClusterId"><i>15</i></a>
    <a n="Cmd"><s>/srv/condorpool/jobs/work</s></a>
    <a n="CommittedSlotTime"><r>2.000000000000000E+00</r></a>
    <a n="CommittedSuspensionTime"><i>0</i></a>
    <a n="CommittedTime"><i>2</i></a>
    <a n="CompletionDate"><i>1798187160</i></a>
    <a n="CondorPlatform"><s>$CondorPlatform: X86_64-Debian_ $</s></a>
    <a n="CondorVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="CpusProvisioned"><i>1</i></a>
    <a n="CpusUsage"><r>0.0</r></a>
    <a n="CumulativeRemoteSysCpu"><r>0.0</r></a>
    <a n="CumulativeRemoteUserCpu"><r>0.0</r></a>
    <a n="CumulativeSlotTime"><r>2.000000000000000E+00</r></a>
    <a n="CumulativeSuspensionTime"><i>0</i></a>
    <a n="CurrentHosts"><i>0</i></a>
    <a n="DiskProvisioned"><i>1024</i></a>
    <a n="DiskUsage"><i>1</i></a>
    <a n="DiskUsage_RAW"><i>1</i></a>
    <a n="EndsInBackslash"><e>strcat("dir","\\\\ ")</e></a>
    <a n="EnteredCurrentStatus"><i>1798187160</i></a>
    <a n="Environment"><s>JOB=15.0 TRUTH=/srv/condorpool/jobs/truth.log</s></a>
    <a n="Err"><s>/dev/null</s></a>
    <a n="ExecutableSize"><i>1</i></a>
    <a n="ExecutableSize_RAW"><i>1</i></a>
    <a n="ExecuteDirWasEncrypted"><b v="f"/></a>
    <a n="ExitBySignal"><b v="f"/></a>
    <a n="ExitCode"><i>0</i></a>
    <a n="ExitStatus"><i>0</i></a>
    <a n="FileSystemDomain"><s>ap01.example.org</s></a>
    <a n="FirstJobMatchDate"><i>1798187158</i></a>
    <a n="GlobalJobId"><s>ap01@example.org#15.0#1798187156</s></a>
    <a n="GPUsProvisioned"><i>0</i></a>
    <a n="ImageSize"><i>47500</i></a>
    <a n="ImageSize_RAW"><i>46660</i></a>
    <a n="In"><s>/dev/null</s></a>
    <a n="InitialWaitDuration"><i>2</i></a>
    <a n="Iwd"><s>/srv/condorpool/jobs</s></a>
    <a n="JobBatchName"><s>odd_attrs</s></a>
    <a n="JobCurrentReconnectAttempt"><un/></a>
    <a n="JobCurrentStartDate"><i>1798187158</i></a>
    <a n="JobCurrentStartExecutingDate"><i>1798187158</i></a>
    <a n="JobFinishedHookDone"><i>1798187160</i></a>
    <a n="JobLeaseDuration"><i>2400</i></a>
    <a n="JobNotification"><i>0</i></a>
    <a n="JobPrio"><i>0</i></a>
    <a n="JobRunCount"><i>1</i></a>
    <a n="JobStartDate"><i>1798187158</i></a>
    <a n="JobStatus"><i>4</i></a>
    <a n="JobSubmitFile"><s>odd_attrs.sub</s></a>
    <a n="JobSubmitMethod"><i>0</i></a>
    <a n="JobUniverse"><i>5</i></a>
    <a n="LastJobLeaseRenewal"><i>1798187160</i></a>
    <a n="LastJobStatus"><i>2</i></a>
    <a n="LastMatchTime"><i>1798187158</i></a>
    <a n="LastPublicClaimId"><s>&lt;127.0.0.1:38369?addrs=127.0.0.1-38369&amp;alias=ap01.example.org&gt;#1798187152#31#...</s></a>
    <a n="LastRemoteHost"><s>slot2_8@ap01.example.org</s></a>
    <a n="LastRemoteWallClockTime"><r>2.000000000000000E+00</r></a>
    <a n="LastSuspensionTime"><i>0</i></a>
    <a n="Latin1"><s>caf\351</s></a>
    <a n="LeaveJobInQueue"><b v="f"/></a>
    <a n="List"><l><i>1</i><s>two</s><r>3.000000000000000E+00</r><l><i>4</i></l></l></a>
    <a n="MachineAttrCpus0"><i>1</i></a>
    <a n="MachineAttrGPUs0"><i>0</i></a>
    <a n="MachineAttrHS23PerCore0"><r>2.050000000000000E+01</r></a>
    <a n="MachineAttrMachine0"><s>ap01.example.org</s></a>
    <a n="MachineAttrMemory0"><i>1024</i></a>
    <a n="MachineAttrOwnerGroup0"><s>juno</s></a>
    <a n="MachineAttrSharedSlot0"><b v="t"/></a>
    <a n="MachineAttrSlotWeight0"><i>1</i></a>
    <a n="MaxHosts"><i>1</i></a>
    <a n="MemoryProvisioned"><i>1024</i></a>
    <a n="MemoryUsage"><e>((ResidentSetSize + 1023) / 1024)</e></a>
    <a n="MinHosts"><i>1</i></a>
    <a n="MyType"><s>Job</s></a>
    <a n="Nested"><c>
        <a n="a"><i>1</i></a>
        <a n="c"><c>
            <a n="d"><s>x;y</s></a>
        </c></a>
        <a n="Owner"><s>mallory</s></a>
    </c></a>
    <a n="NewLine"><s>line1\\n*** line2</s></a>
    <a n="NumCkpts"><i>0</i></a>
    <a n="NumCkpts_RAW"><i>0</i></a>
    <a n="NumJobCompletions"><i>1</i></a>
    <a n="NumJobMatches"><i>1</i></a>
    <a n="NumJobStarts"><i>1</i></a>
    <a n="NumRestarts"><i>0</i></a>
    <a n="NumShadowStarts"><i>1</i></a>
    <a n="NumSystemHolds"><i>0</i></a>
    <a n="OrigMaxHosts"><i>1</i></a>
    <a n="Out"><s>/dev/null</s></a>
    <a n="Owner"><s>user01</s></a>
    <a n="ProcId"><i>0</i></a>
    <a n="projectname"><s>lower</s></a>
    <a n="QDate"><i>1798187156</i></a>
    <a n="Quote"><s>say "hi", ok = 1</s></a>
    <a n="Rank"><r>0.0</r></a>
    <a n="RecentBlockReadKbytes"><i>0</i></a>
    <a n="RecentBlockReads"><i>0</i></a>
    <a n="RecentBlockWriteKbytes"><i>0</i></a>
    <a n="RecentBlockWrites"><i>0</i></a>
    <a n="RecentStatsLifetimeStarter"><i>0</i></a>
    <a n="RemoteSysCpu"><r>0.0</r></a>
    <a n="RemoteUserCpu"><r>0.0</r></a>
    <a n="RemoteWallClockTime"><r>2.000000000000000E+00</r></a>
    <a n="RequestCpus"><i>1</i></a>
    <a n="RequestDisk"><i>1024</i></a>
    <a n="RequestMemory"><i>1000</i></a>
    <a n="Requirements"><e>(TARGET.Arch == "X86_64") &amp;&amp; (TARGET.OpSys == "LINUX") &amp;&amp; (versionGE(split(TARGET.CondorVersion)[1],"25.12.0") || (TARGET.Disk &gt;= RequestDisk)) &amp;&amp; (TARGET.Memory &gt;= RequestMemory) &amp;&amp; (TARGET.FileSystemDomain == MY.FileSystemDomain)</e></a>
    <a n="ResidentSetSize"><i>45000</i></a>
    <a n="ResidentSetSize_RAW"><i>43632</i></a>
    <a n="ShouldTransferFiles"><s>NO</s></a>
    <a n="Stars"><s>*** Offset = 0 ClusterId = 1</s></a>
    <a n="StartdPrincipal"><s>execute-side@matchsession/127.0.0.1</s></a>
    <a n="StatsLifetimeStarter"><i>2</i></a>
    <a n="SubmitVersion"><s>$CondorVersion: 25.14.1 2026-10-16 PackageID: 25.14.1+dfsg-1 $</s></a>
    <a n="TargetType"><s>Machine</s></a>
    <a n="TerminationPending"><b v="t"/></a>
    <a n="TotalSubmitProcs"><i>1</i></a>
    <a n="TotalSuspensions"><i>0</i></a>
    <a n="TransferErr"><b v="f"/></a>
    <a n="TransferIn"><b v="f"/></a>
    <a n="TransferInputFileCounts"><c>
        <a n="CEDAR"><i>1</i></a>
    </c></a>
    <a n="TransferInputSizeMB"><i>1</i></a>
    <a n="TransferInputStats"><c>
    </c></a>
    <a n="TransferOut"><b v="f"/></a>
    <a n="TransferOutputStats"><c>
    </c></a>
    <a n="Undef"><un/></a>
    <a n="Unicode"><s>\351\253\230\350\203\275\347\211\251\347\220\206 \303\251</s></a>
    <a n="User"><s>user01@example.org</s></a>
    <a n="UserLog"><s>/srv/condorpool/jobs/events.log</s></a>
</c>

</classads>

