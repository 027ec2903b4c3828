# Turns preempt-site.txt into a site that suspends by partition.
s,preempt/qos,preempt/partition_prio,
s/= REQUEUE/= GANG,SUSPEND/
/^PartitionName/a PartitionName=top Nodes=c[1-2] PriorityTier=5 State=UP
/^JobId=3/s/Partition=cpu/Partition=top/
