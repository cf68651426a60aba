from hack.cluster import REPOSITORY

EXAMPLE = REPOSITORY / "examples/orders"


def test_paid_orders_become_invoices(namespace):
    namespace.apply(EXAMPLE / "orders.yaml")
    namespace.kubectl("wait", "--for=condition=Ready", "queues,flows", "--all", "--timeout=120s")

    namespace.headrace("publish", "orders", "-f", EXAMPLE / "orders.jsonl")

    namespace.wait("flow", "import-orders", lambda flow: flow["status"]["runs"]["completed"] == 5)
    namespace.wait("flow", "write-invoices", lambda flow: flow["status"]["runs"]["completed"] == 4)
    journal = namespace.headrace("journal", "--flow", "write-invoices", "-o", "json").stdout
    assert "invoice for order 1002: C-42 owes 23.68" in journal
