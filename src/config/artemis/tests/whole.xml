<?xml version="1.0"?>
<configuration xmlns="urn:activemq" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
               xsi:schemaLocation="urn:activemq /schema/artemis-configuration.xsd">
  <core xmlns="urn:activemq:core">
    <name>${broker.name:trading}</name>
    <security-enabled>false</security-enabled>
    <journal-directory>${not.set}/journal</journal-directory>
    <journal-type>NIO</journal-type>
    <global-max-size>2 GiB</global-max-size>
    <max-disk-usage>80</max-disk-usage>
    <connection-ttl-override>20000</connection-ttl-override>
    <management-notification-address>ops.events</management-notification-address>
    <acceptors>
      <acceptor name="amqp">tcp://0.0.0.0:${amqp.port:5673}?protocols=AMQP;directDeliver=true</acceptor>
      <acceptor name="devices">tcp://0.0.0.0:1883?protocols=MQTT</acceptor>
    </acceptors>
    <cluster-connections>
      <cluster-connection name="pair"><max-hops>1</max-hops></cluster-connection>
    </cluster-connections>
    <security-settings>
      <security-setting match="#"><permission type="send" roles="desk"/></security-setting>
    </security-settings>
    <address-settings>
      <address-setting match="#">
        <dead-letter-address>parked</dead-letter-address>
        <max-delivery-attempts>4</max-delivery-attempts>
        <message-counter-history-day-limit>7</message-counter-history-day-limit>
      </address-setting>
      <address-setting match="orders.#">
        <redelivery-delay>500</redelivery-delay>
        <address-full-policy>BLOCK</address-full-policy>
        <max-size-bytes>20M</max-size-bytes>
      </address-setting>
    </address-settings>
    <addresses>
      <address name="parked"><anycast><queue name="parked"/></anycast></address>
      <address name="fills"><multicast><queue name="risk" ring-size="50"/></multicast></address>
    </addresses>
    <diverts>
      <divert name="copy">
        <address>orders.new</address>
        <forwarding-address>audit</forwarding-address>
      </divert>
    </diverts>
  </core>
</configuration>
