<?xml version="1.0" encoding="UTF-8"?>
<!-- The broker.xml for the cases of links. linked_peers.py fills it in. -->
<configuration xmlns="urn:activemq">
  <core xmlns="urn:activemq:core">
    <name>peer</name>
    <persistence-enabled>false</persistence-enabled>
    <security-enabled>true</security-enabled>
    <jmx-management-enabled>false</jmx-management-enabled>
    <max-disk-usage>-1</max-disk-usage>
    <acceptors>
      <acceptor name="amqp">tcp://127.0.0.1:$port?protocols=AMQP</acceptor>
    </acceptors>
    <broker-connections>
      <amqp-connection name="freshmq" uri="tcp://127.0.0.1:$dialled_port" retry-interval="200" reconnect-attempts="-1">
        <sender address-match="pushed"/>
        <receiver address-match="pulled"/>
      </amqp-connection>
    </broker-connections>
    <security-settings>
      <security-setting match="#">
        <permission type="createAddress" roles="all"/>
        <permission type="createDurableQueue" roles="all"/>
        <permission type="createNonDurableQueue" roles="all"/>
        <permission type="deleteNonDurableQueue" roles="all"/>
        <permission type="send" roles="all"/>
        <permission type="consume" roles="all"/>
      </security-setting>
    </security-settings>
    <addresses>
      <address name="pushed"><anycast><queue name="pushed"/></anycast></address>
      <address name="pulled"><anycast><queue name="pulled"/></anycast></address>
    </addresses>
  </core>
</configuration>
