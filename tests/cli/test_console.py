from aiohttp import ClientSession

from headrace.console.file import FileWorkspace
from headrace.console.server import listen, serve


async def test_a_file_with_empty_or_odd_parts_is_still_listed(tmp_path):
    (tmp_path / "queue.yaml").write_text(
        "apiVersion: headrace.dev/v1alpha1\nkind: Queue\nmetadata:\n  name: orders\n  labels:\nspec: 5\n"
    )
    async with serve(FileWorkspace(tmp_path / "queue.yaml"), listen(0)) as address:
        url, _, token = address.partition("#token=")
        async with ClientSession(headers={"Authorization": f"Bearer {token}"}) as session:
            rows = await (await session.get(f"{url}api/namespaces/default/queues")).json()

    assert [(row["name"], row["spec"]) for row in rows] == [("orders", {})]
