"""What the fork server of `launch.py` has ready for every process."""

import gc
from importlib import import_module

from sqlalchemy.orm import configure_mappers

from lunecut.app.jobs.warmup import warm_up
from lunecut.core.processes import Unloaded
from lunecut.server import tasks

MODULES = ["lunecut.cli", "lunecut.server.main", "lunecut.server.application", "lunecut.store.migrate"]
TASKS = [task._name for task in vars(tasks).values() if isinstance(task, Unloaded)]

for name in [*MODULES, *TASKS, "psycopg", "tests.clock", "tests.launch"]:
    import_module(name)
configure_mappers()
warm_up()
gc.freeze()
