<?xml version="1.0" encoding="UTF-8"?>
<!-- Either end of a network of two. tools/README.md gives the reason for each setting. -->
<beans xmlns="http://www.springframework.org/schema/beans"
       xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
       xsi:schemaLocation="http://www.springframework.org/schema/beans http://www.springframework.org/schema/beans/spring-beans.xsd
                           http://activemq.apache.org/schema/core http://activemq.apache.org/schema/core/activemq-core.xsd">
  <broker xmlns="http://activemq.apache.org/schema/core" brokerName="peer-$port" start="false"
          persistent="false" useJmx="false" schedulerSupport="false" useShutdownHook="false">
    <destinationPolicy><policyMap><policyEntries>
      <policyEntry queue=">" enableAudit="false" expireMessagesPeriod="0">
        <deadLetterStrategy><discarding/></deadLetterStrategy>
        <pendingQueuePolicy><vmQueueCursor/></pendingQueuePolicy>
      </policyEntry>
    </policyEntries></policyMap></destinationPolicy>
    $network
    <transportConnectors>
      <transportConnector name="amqp" uri="amqp://127.0.0.1:$port?transport.tcpNoDelay=true&amp;transport.transformer=native&amp;wireFormat.producerCredit=10000"/>
      <transportConnector name="openwire" uri="tcp://127.0.0.1:$link_port?transport.tcpNoDelay=true"/>
    </transportConnectors>
  </broker>
</beans>
