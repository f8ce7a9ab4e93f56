<destinationPolicy><policyMap><policyEntries>
  <policyEntry topic=">" producerFlowControl="true" enableAudit="false" expireMessagesPeriod="0">
    <pendingSubscriberPolicy><vmCursor/></pendingSubscriberPolicy>
    <subscriptionRecoveryPolicy><noSubscriptionRecoveryPolicy/></subscriptionRecoveryPolicy>
  </policyEntry>
</policyEntries></policyMap></destinationPolicy>
