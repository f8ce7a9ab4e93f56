<persistenceAdapter>
  <kahaDB directory="$data" journalDiskSyncStrategy="always" preallocationStrategy="zeros"
          concurrentStoreAndDispatchQueues="false" enableIndexDiskSyncs="false"/>
</persistenceAdapter>
