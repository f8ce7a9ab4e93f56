<destinationPolicy><policyMap><policyEntries>
  <policyEntry topic=">" producerFlowControl="true" enableAudit="false" expireMessagesPeriod="0">
    <pendingSubscriberPolicy><vmCursor/></pendingSubscriberPolicy>
    <subscriptionRecoveryPolicy><noSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
  </policyEntry>
  <policyEntry queue=">" producerFlowControl="true" enableAudit="false" expireMessagesPeriod="0">
    <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
  </policyEntry>
</policyEntries></policyMap></destinationPolicy>
