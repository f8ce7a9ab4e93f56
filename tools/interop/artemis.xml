<?xml version="1.0" encoding="UTF-8"?>
<!-- The broker.xml for the interop cases. artemis.py fills it in. -->
<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <name>peer</name>
    <persistence-enabled>false</persistence-enabled>
    <security-enabled>false</security-enabled>
    <jmx-management-enabled>false</jmx-management-enabled>
    <max-disk-usage>-1</max-disk-usage>
    <message-expiry-scan-period>200</message-expiry-scan-period>
    <acceptors>
      <acceptor name="amqp">tcp://127.0.0.1:$port?protocols=AMQP</acceptor>
    </acceptors>
    <address-settings>
      <address-setting match="#">
        <address-full-policy>FAIL</address-full-policy>
        <auto-delete-queues>false</auto-delete-queues>
        <auto-delete-addresses>false</auto-delete-addresses>
      </address-setting>
      <!-- Temporary names are one word. Without this, a send would create a deleted one anew. -->
      <address-setting match="*">
        <auto-create-queues>false</auto-create-queues>
        <auto-create-addresses>false</auto-create-addresses>
      </address-setting>
      $settings
    </address-settings>
    <addresses>
      <address name="DLQ"><anycast><queue name="DLQ"/></anycast></address>
      $addresses
    </addresses>
  </core>
</configuration>
