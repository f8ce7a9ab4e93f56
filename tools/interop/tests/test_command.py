"""The admin commands, on a broker whose clients are Qpid Proton's."""

import re
import socket
import subprocess

import stomp

from tools.interop.client import Message
from tools.interop.operating import HOSTILE, HOSTILE_SHOWN, Operator, eventually
from tools.server import HOST

FEED = "[[topic]]\nmatch = 'PRICES'\nkey = 'TICKER'\npending-limit = 1\nretain = true"


def price(ticker, body):
    return Message(body, properties={"TICKER": f"string:{ticker}"})


def bodies(operator, *source):
    return [own["content"]["body"] for own in operator.messages("browse", *source)]


def test_of_a_hundred_clients_the_one_that_stalls_is_named_also_after_it_has_gone(operated):
    broker, operator, connect = operated(FEED)
    stalled = connect(name="desk-42")
    stalled.subscribe("PRICES", prefetch=0)
    healthy = {
        f"desk-{n}": stomp.Connection12([(HOST, broker.port)]) for n in range(100) if n != 42
    }
    for name, client in healthy.items():
        client.connect(wait=True, headers={"client-id": name})
        client.subscribe("/topic/PRICES", id=name)
    eventually(lambda: operator.json("stat", "consumers", "--limit=1")["total"] == 100)
    with operator.on_terminal("top", "--interval=200ms") as top:
        top.wait_for("No consumer is slow")
        connect().send("PRICES", *(price("ACME", str(n)) for n in range(10)))
        top.wait_for(r"desk-42 +PRICES +no credit \S+ +1 +\S+ +9 ")
        broker.wait_for_log("falling behind: no credit.*desk-42")

        stalled.close()
        top.wait_for(r"desk-42 +PRICES +no credit \S+ +\S+ ago")
        broker.wait_for_log("desk-42.*has left|has left.*desk-42")
        assert {*re.findall(rb"desk-\d+", top.written)} == {b"desk-42"}
        assert {*re.findall(r"desk-\d+", "".join(broker.log))} == {"desk-42"}

        top.type("4")
        top.wait_for(r"PROTOCOL(?s:.*)and \d+ more")
        broker.stop()
        top.wait_for("This is .* old: ")
        top.type("q")
        top.wait_for(r"\x1b\[\?1049l")
        assert top.process.wait() == 0
        assert top.echoes()


def test_stat_says_what_waits_and_what_was_dropped(operated):
    _, operator, connect = operated(f"{FEED}\n[[queue]]\nmatch = 'ring'\nring-size = 2")
    connect().send("queue://ring", *map(Message, "abcde"))
    connect().send("PRICES", price("ACME", "1"), price("BOLT", "2"), price("ACME", "3"))
    summary = operator.run("stat").stdout
    assert re.search(r"queue +ring +0 +2 .* 3 evicted\n", summary)
    assert re.search(r"dropped +3 evicted, 3 unrouted\n", summary)
    assert operator.json("stat", "queue", "ring")["destination"]["messages"]["entered"] == 5
    assert [own["name"] for own in operator.json("stat", "queues", "RIN")["items"]] == ["ring"]
    values = operator.run("stat", "last-values", "PRICES").stdout
    assert re.findall(r"(ACME|BOLT)\S* +\S+ +(\d)\n", values) == [("ACME", "3"), ("BOLT", "2")]
    assert operator.json("top", "--count=1")["overview"]["queue_messages"]["pending"] == 2
    assert operator.json("stat", "shards")["total"] == 2
    assert operator.run("stat", "links").stdout == "No links.\n"
    assert operator.run("health", "--ready").stdout == "ready\n"


def test_the_verbs_move_retry_and_purge_what_they_are_told_to(operated):
    _, operator, connect = operated()
    client = connect(name="worker")
    orders = [Message(str(n), properties={"n": f"int:{n}"}) for n in range(5)]
    client.send("queue://orders", *orders)
    operator.run("create", "queue", "parked")
    moved = operator.json("move", "queue://orders", "parked", "--selector=n > 2", "--yes")
    assert moved["done"] == 2
    assert bodies(operator, "parked") == ["3", "4"]

    consumer = client.subscribe("queue://orders", prefetch=0)
    assert consumer.receive("rejected") == orders[0]
    letters = eventually(lambda: operator.run("dead-letters").stdout)
    assert re.search(r" DLQ .*\(from queue://orders, .*\| 0\n", letters)
    operator.run("retry", "DLQ", "--yes")
    assert bodies(operator, "orders") == ["1", "2", "0"]

    second = operator.messages("browse", "orders", "--limit=2")[1]["id"]
    purged = operator.run("purge", "orders", "--id", second, "--yes").stdout
    assert purged == 'Purged 1 message from queue "orders".\n'
    assert consumer.take(2) == [orders[1], orders[0]]
    actions = [job["action"] for job in operator.json("stat", "jobs")["items"]]
    assert actions == ["purge", "retry", "move", "create"]

    operator.run("delete", "queue", "parked", "--yes", status=1)
    operator.run("delete", "queue", "parked", "--force", "--yes")
    operator.run("stat", "queue", "parked", status=5)
    assert len(operator.json("close", "worker", "--yes")["connections"]) == 1
    client.wait_for_close()


def test_nothing_is_destroyed_without_consent_or_beyond_it(operated):
    _, operator, connect = operated()
    client = connect(name="worker")
    client.send("queue://orders", Message("a"), Message("b"))
    operator.run("create", "queue", "parked")
    for verb, effect in [
        (["purge", "orders"], 'discards the 2 messages in queue "orders"'),
        (["move", "orders", "parked", "--limit=1"], "moves 1 of the 2 messages"),
        (["retry", "orders"], "the 0 dead letters"),
        (["delete", "queue", "orders", "--force"], "has 2 messages and 0 consumers"),
        (["close", "worker"], "closes 1 connection"),
    ]:
        refusal = operator.run(*verb, status=2).stderr
        assert effect in refusal
        assert "pass --yes" in refusal
    operator.run("purge", "orders", "--selector=", "--yes", status=2)
    for answer, status, left in [("\n", 1, ["a", "b"]), ("y\n", 0, ["late"])]:
        with operator.on_terminal("purge", "orders") as purge:
            purge.wait_for(r"the 2 messages(?s:.*)\[y/N\]")
            if status == 0:
                client.send("queue://orders", Message("late"))
            purge.type(answer)
            assert purge.process.wait() == status
        assert bodies(operator, "orders") == left


def test_a_clients_text_stays_text_on_the_terminal(operated):
    _, operator, connect = operated()
    client = connect(name=HOSTILE)
    client.send(f"queue://{HOSTILE}", Message(HOSTILE, properties={"p": f"string:{HOSTILE}"}))
    client.subscribe(f"queue://{HOSTILE}", prefetch=0)
    for command in (["stat"], ["stat", "consumers"], ["stat", "connections"]):
        assert HOSTILE_SHOWN in operator.run(*command).stdout
    assert operator.run("stat", "queue", HOSTILE).stdout.count(HOSTILE_SHOWN) == 3
    (line,) = operator.run("browse", HOSTILE).stdout.splitlines()
    assert line.endswith(f"| {HOSTILE_SHOWN}")
    (message,) = operator.messages("browse", HOSTILE)
    assert [message["destination"], message["content"]["properties"]["p"]] == [HOSTILE] * 2
    assert HOSTILE_SHOWN in operator.run("close", HOSTILE, status=2).stderr
    operator.run("browse", f"no {HOSTILE}", status=5)
    with operator.on_terminal("top") as top:
        top.wait_for("q quit")
        assert b"<b>" in top.written
        # The one escape of that kind is its own, as it starts.
        assert top.written.count(b"\x1b[2J") == 1
        assert "\u202e".encode() not in top.written


def test_a_login_comes_from_a_file_the_environment_or_a_prompt_over_https(operated, tmp_path):
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    request = ["req", "-x509", "-newkey", "ed25519", "-noenc", "-subj", "/CN=broker"]
    request += ["-addext", f"subjectAltName=IP:{HOST}", "-addext", "basicConstraints=CA:FALSE"]
    subprocess.run(["openssl", *request, "-keyout", key, "-out", certificate], check=True)
    _, operator, _ = operated(
        f"admin-tls-certificate = '{certificate}'\nadmin-tls-key = '{key}'\n"
        "[[access-key]]\nname = 'ann'\nsecret = 'pä:ss word'\nroles = 'admins'"
    )
    assert "--ca" in operator.run("health", status=3).stderr
    operator.environment["FRESHMQ_CA"] = str(certificate)
    assert "--user" in operator.run("stat", status=4).stderr
    operator.run("stat", "--user=ann", status=2)

    file = tmp_path / "password"
    for text, status, cause in [("", 1, "is empty"), ("pä:ss word \n", 4, "white space")]:
        file.write_bytes(text.encode())
        done = operator.run("stat", "--user=ann", "--password-file", file, status=status)
        assert cause in done.stderr
    file.write_bytes("\ufeffpä:ss word\r\n".encode())
    operator.run("stat", "queues", "--user=ann", "--password-file", file)
    with operator.on_terminal("stat", "queues", "--user=ann") as stat:
        stat.wait_for("Password for ann")
        eventually(lambda: not stat.echoes())
        stat.type("pä:ss word\n")
        stat.wait_for("No queues")
        assert b"ss word" not in stat.written
    for password, status in [("wrong", 4), ("pä:ss word", 0)]:
        operator.environment["FRESHMQ_PASSWORD"] = password
        operator.run("stat", "--user=ann", status=status)


def test_a_wrong_address_is_explained(operated, binary):
    broker, _, _ = operated()
    with socket.socket() as unlistening:
        unlistening.bind((HOST, 0))
        for port in (unlistening.getsockname()[1], broker.port):
            error = Operator(binary, f"{HOST}:{port}").run("stat", status=3).stderr
            assert f"http://{HOST}:{port}" in error
    with_login = Operator(binary, f"http://ann:secret@{HOST}:{broker.port}")
    assert "secret" not in with_login.run("stat", status=2).stderr
