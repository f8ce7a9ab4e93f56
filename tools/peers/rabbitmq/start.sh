#!/usr/bin/env bash
# Becomes a RabbitMQ node that keeps everything but its data in the current folder, and listens
# only on loopback.
# Arguments: the conda environment, a free port for epmd, and the data directory.
# tools/README.md gives the reasons.
set -euo pipefail
environment=$1
export PATH=$environment/bin:$PATH HOME=$PWD

# The node asks for epmd by this host's name, and starts a daemon if it gets no answer.
printf '{lookup, [file]}.\n{host, {127,0,0,1}, ["localhost", "%s"]}.\n' "${HOSTNAME%%.*}" >inetrc
export ERL_INETRC=$PWD/inetrc ERL_EPMD_ADDRESS=127.0.0.1 ERL_EPMD_PORT=$2
# This process becomes the node, so epmd ends with it, however it ends.
setpriv --pdeathsig KILL epmd &
until epmd -names >/dev/null 2>&1; do
  kill -0 $!
  sleep 0.05
done

echo '[].' >enabled_plugins
export RABBITMQ_ENABLED_PLUGINS_FILE=$PWD/enabled_plugins RABBITMQ_CONF_ENV_FILE=$PWD/none
export RABBITMQ_CONFIG_FILE=$PWD/rabbitmq.config RABBITMQ_ADVANCED_CONFIG_FILE=$PWD/none
RABBITMQ_MNESIA_BASE=$(realpath "$3")
export RABBITMQ_MNESIA_BASE RABBITMQ_LOG_BASE=$PWD RABBITMQ_LOGS=-
export RABBITMQ_NODENAME=peer@localhost
# With this the start script leaves no shell above the node, whose CPU time is the one to measure.
export RABBITMQ_ALLOW_INPUT=true
export RABBITMQ_SERVER_ERL_ARGS='+pc unicode +S 1:1 +SDcpu 1:1 +sbwt none +sbwtdcpu none +sbwtdio none'
exec "$environment/lib/rabbitmq/sbin/rabbitmq-server" -noinput -sname "$RABBITMQ_NODENAME" \
  -start_epmd false -kernel inet_dist_use_interface '{127,0,0,1}'
