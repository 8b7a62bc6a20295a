import asyncio

from lunecut.app.releases.models import add_version
from lunecut.model.loading import parse_model
from lunecut.serving.catalog import Catalog
from lunecut.serving.monitoring.meter import Meter
from lunecut.store.migrate import migrate
from lunecut.store.versions import About
from tests.service import open_database


def test_memory_and_series_stay_bounded_and_aliased_versions_stay(new_database, example_export):
    async def use_every_version(catalog):
        production = await catalog.find("m", "production")
        for version in range(2, 31):
            await catalog.find("m", version)
        assert sorted(version for _, version in catalog.loaded) == [1, 28, 29, 30]
        (snapshot,) = await Meter(catalog).snapshots()
        assert len(snapshot.versions) == 3
        catalog.outages.is_down = True
        assert await catalog.find("m", "production") is production

    with open_database(new_database()) as database:
        migrate(database)
        for _ in range(30):
            database.write(add_version, "m", parse_model(example_export), About())
        asyncio.run(use_every_version(Catalog(database, capacity=3)))
